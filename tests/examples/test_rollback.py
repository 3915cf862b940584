"""examples/rollback.c: two peers that guess, roll back and replay."""

import re

from check import example, main, run, test

PEER = r"peer \d: (\d+) rollbacks replayed (\d+) frames; score (\d+) to (\d+); hash (\w{16})"


@test
def both_peers_roll_back_often_and_agree_on_every_frame(folder):
    done = run(example("rollback"))
    host, guest = re.findall(PEER, done.stdout)
    for rollbacks, replayed, *scores, _ in host, guest:
        assert 50 < int(rollbacks) < int(replayed) and all(map(int, scores)), done.stdout
    assert host[:2] != guest[:2] and host[2:] == guest[2:], done.stdout
    assert done.stdout.endswith("the hashes are equal in all 600 frames\n") and done.stderr == ""


@test
def a_peer_whose_state_goes_wrong_is_found_out_in_that_frame(folder):
    done = run(example("rollback"), "desync", status=1)
    frame = int(done.stdout.split("desync in frame ")[1])
    assert 301 <= frame <= 308, done.stdout


@test
def another_argument_gets_the_usage(folder):
    assert run(example("rollback"), "--help", status=2).stderr.startswith("usage:")


main()
