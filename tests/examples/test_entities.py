"""examples/entities.c: components, subscriptions that end with their owner, and a quick-save."""

from check import example, main, run, test


@test
def only_the_living_hear_events_and_a_slots_next_owner_inherits_nothing(folder):
    done = run(example("entities"))
    frames = [sorted(part.splitlines()) for part in done.stdout.split("the end")[0].split("frame ")]
    mourning = "  bard mourns someone who is gone, and a crow lands"
    assert frames[1:] == [
        ["  knight hears scout cry out", "1: 4 entities, 2 listening for cries"],
        ["  knight hears scout cry out", "  scout hears knight cry out", "  scout is removed",
         "2: 4 entities, 2 listening for cries"],
        [mourning, "3: 3 entities, 1 listening for cries"],
        ["  knight is removed", "4: 4 entities, 1 listening for cries"],
        [mourning, "5: 3 entities, 0 listening for cries"],
    ], done.stdout
    assert sorted(done.stdout.split("the end")[1].split()[::3]) == ["arrow", "bard", "crow", "crow"]
    assert done.stderr == ""


@test
def a_quick_load_brings_back_the_dead_and_leaks_no_reference(folder):
    assert run(example("entities")).stdout.split("frame 1")[0].splitlines() == [
        "quick-save: 4 entities; sheet references: 3 to people, 1 to things",
        "  scout is removed",
        "disaster: 4 entities; sheet references: 2 to people, 2 to things",
        "  meteor is removed",
        "quick-load: 4 entities; sheet references: 3 to people, 1 to things"]


main()
