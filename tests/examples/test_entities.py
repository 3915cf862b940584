"""examples/entities.c: components, and subscriptions that end with their owner."""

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


main()
