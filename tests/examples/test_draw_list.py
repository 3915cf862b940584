"""examples/draw_list.c: an arena for the level, and one for the frame."""

import re

from check import example, main, run, test


@test
def each_stage_draws_what_the_camera_sees_and_later_ones_take_no_more_memory(folder):
    done = run(example("draw_list"))
    assert done.stdout.splitlines()[::2] == ["stage 1 draws 64 sprites, from tree 60 at 1",
                                             "stage 2 draws 64 sprites, from tree 120 at 2",
                                             "stage 3 draws 64 sprites, from tree 180 at 3"]
    memory = re.findall(r"uses (\d+) of (\d+) bytes, and a frame at most (\d+) of (\d+)",
                        done.stdout)
    used, level_capacity, frame_peak, frame_capacity = zip(*(map(int, row) for row in memory))
    assert used[0] > used[1] == used[2] and max(frame_peak) < 3000, done.stdout
    assert len(set(level_capacity)) == len(set(frame_capacity)) == 1 and done.stderr == ""


main()
