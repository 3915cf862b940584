"""Ogg Vorbis pulled by the audio thread, and heard through SDL's disk driver: examples/music.c."""

import array
import functools
import math
import os
import random
import signal
import tempfile
import zipfile
import zlib
from pathlib import Path

from check import example, main, run, test, tool
from running import Running

RATE = 44100


@functools.cache
def encoded(channels=2, seconds=3.01, comment=""):
    """A tone in each channel, with enough noise for many reads. Gives the Ogg and its decoding."""
    noise = random.Random(1)
    sound = array.array("h", (
        int(9000 * math.cos(at * (channel + 1) / 20)) + noise.randrange(-4000, 4000)
        for at in range(int(RATE * seconds)) for channel in range(channels)))
    with tempfile.TemporaryDirectory() as folder:
        raw, ogg = Path(folder, "sound.raw"), Path(folder, "sound.ogg")
        raw.write_bytes(sound)
        run(tool("oggenc"), "-r", "-C", channels, "-R", RATE, "-q", 8, "-c", f"note={comment}",
            "-o", ogg, raw)
        run(tool("oggdec"), "-R", "-o", raw, ogg)
        return ogg.read_bytes(), array.array("h", raw.read_bytes())


def zipped(folder, ogg, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder / "game.zip", "w", method) as bundle:
        bundle.writestr("music/theme.ogg", ogg)
    return folder / "game.zip"


def speaker(folder, driver="disk", delay=1):
    return {**os.environ, "SDL_AUDIODRIVER": driver, "SDL_DISKAUDIODELAY": str(delay),
            "SDL_DISKAUDIOFILE": str(folder / "heard.raw"),
            "DBUS_SESSION_BUS_ADDRESS": "disabled:", "DBUS_SYSTEM_BUS_ADDRESS": "disabled:"}


def play(folder, root, status=0, **options):
    return run(program(), root, "music/theme.ogg", status=status,
               env=speaker(folder, **options)).stderr


@functools.cache
def program():
    return example("music")


def heard(folder):
    """The samples, without the silence before and after them."""
    samples = array.array("f", (folder / "heard.raw").read_bytes())
    sounding = [at for at, sample in enumerate(samples) if sample]
    return samples[sounding[0]:sounding[-1] + 1]


def agree(samples, reference):
    return all(abs(ours * 32768 - theirs) <= 1 for ours, theirs in zip(samples, reference))


@test
def every_sample_is_played_from_a_deflated_zip_a_stored_one_and_a_folder(folder):
    ogg, reference = encoded()
    assert len(ogg) > 100_000
    (folder / "music").mkdir()
    (folder / "music" / "theme.ogg").write_bytes(ogg)
    for method in zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED, None:
        printed = play(folder, folder if method is None else zipped(folder, ogg, method))
        samples = heard(folder)
        assert len(samples) == len(reference) and agree(samples, reference), method
        assert "assetcache" not in printed, printed


@test
def mono_with_a_long_header_plays(folder):
    ogg, reference = encoded(1, 0.5, "cover art " * 10_000)
    play(folder, zipped(folder, ogg))
    assert len(heard(folder)) == len(reference) and agree(heard(folder), reference)


@test
def a_song_that_is_cut_short_plays_up_to_the_cut_and_says_so(folder):
    ogg, reference = encoded()
    assert "it is cut short" in play(folder, zipped(folder, ogg[:len(ogg) // 2]), 1)
    assert len(heard(folder)) > len(reference) * 0.4 and agree(heard(folder), reference)


@test
def a_song_that_is_cut_between_two_pages_says_so_too(folder):
    ogg, _ = encoded(2, 0.5)
    assert "it is cut short" in play(folder, zipped(folder, ogg[:ogg.rindex(b"OggS")]), 1)


@test
def every_part_of_a_chain_is_played_with_no_gap(folder):
    parts = [encoded(2, 0.5), encoded(2, 0.2, "cover art " * 10_000), encoded(2, 0.5)]
    play(folder, zipped(folder, b"".join(ogg for ogg, _ in parts)))
    reference = [sample for _, samples in parts for sample in samples]
    assert len(heard(folder)) == len(reference) and agree(heard(folder), reference)


@test
def a_part_that_cannot_follow_is_named_once_the_first_has_been_played(folder):
    ogg, reference = encoded(2, 0.5)
    for rest, cause in ((encoded(1, 0.1)[0], "another sample rate or number of channels"),
                        (ogg.replace(b"vorbis", b"theora"), "its next part is not Ogg Vorbis"),
                        (ogg[:1000], "cut short"), (b"TAG" + bytes(125), "data that is not Ogg")):
        assert cause in play(folder, zipped(folder, ogg + rest), 1), cause
        assert len(heard(folder)) == len(reference) and agree(heard(folder), reference), cause


@test
def a_wrong_crc_is_named_at_the_end(folder):
    ogg, reference = encoded()
    bundle = zipped(folder, ogg)
    crc = zlib.crc32(ogg).to_bytes(4, "little")
    bundle.write_bytes(bundle.read_bytes().replace(crc, bytes(4)))
    assert "CRC" in play(folder, bundle, 1)
    assert len(heard(folder)) > len(reference) * 0.7


@test
def an_interrupt_ends_it_cleanly(folder):
    ogg, reference = encoded()
    with Running(program(), zipped(folder, ogg), "music/theme.ogg",
                 env=speaker(folder, delay=200)) as music:
        music.expect("Writing to file")
        music.process.send_signal(signal.SIGINT)
        assert music.finish() == 0 and "assetcache" not in "".join(music.seen), music.seen
    assert (folder / "heard.raw").stat().st_size < 4 * len(reference)


@test
def what_cannot_be_played_is_named_with_its_cause(folder):
    assert "no such file" in play(folder, folder, 1)
    assert "absent.zip" in play(folder, folder / "absent.zip", 1)
    for content, cause in ((b"", "not Ogg Vorbis"), (b"RIFF" * 100, "not Ogg Vorbis"),
                           (encoded()[0][:1000], "cut short"),
                           (encoded(6, 0.1)[0], "neither mono nor stereo")):
        assert cause in play(folder, zipped(folder, content), 1), cause
    assert "'none' not available" in play(folder, zipped(folder, encoded()[0]), 1, driver="none")
    assert "usage:" in run(program(), status=2).stderr


main()
