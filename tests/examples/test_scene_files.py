"""The scene reads OBJ, MTL and image files as tools write them, and names those that are broken."""

import itertools
import math

from check import Skip, main, test
from scenery import count, draw, make_png, read_png, write_files

VERTICES = "v 0 0 0\nv 2 0 0\nv 2 2 0\nv 0 2 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
OBJ = "mtllib wall.mtl\n" + VERTICES + "vn 0 0 1\nusemtl paint\nf 1/1/1 2/2/1 3/3/1 4/4/1\n"
MTL = "newmtl paint\nKd 1 1 1\nmap_Kd maps/paint.ppm\n"
PPM = "P3\n2 2\n255\n255 0 0  0 255 0\n0 0 255  255 255 0\n"
RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)
PLAIN = {"wall.obj": OBJ, "wall.mtl": MTL, "maps/paint.ppm": PPM}
numbers = itertools.count()


def drawn(folder, files, status=0):
    assets = write_files(folder / str(next(numbers)), files)
    return draw(folder, "--assets", assets, status=status)


def all_look_plain(folder, *variants):
    wanted = drawn(folder, PLAIN).png
    for files in variants:
        assert drawn(folder, files).png == wanted, files


def edited(name, old, new):
    assert old in PLAIN[name]
    return {**PLAIN, name: PLAIN[name].replace(old, new)}


@test
def a_texture_is_the_right_way_up_and_round(folder):
    picture = read_png(drawn(folder, PLAIN).png)
    corners = [picture[y][x] for y, x in [(30, 68), (36, 92), (54, 68), (60, 92)]]
    assert [tuple(255 * (value > 0) for value in pixel) for pixel in corners] == \
        [RED, GREEN, BLUE, YELLOW]


@test
def line_ends_and_encodings_make_no_difference(folder):
    forms = [lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("\n", "\r"),
             lambda text: "\ufeff" + text, lambda text: text.encode("utf-16"),
             lambda text: ("\ufeff" + text).encode("utf-16-be"), str.rstrip,
             lambda text: text.replace(" ", " \t").replace("\n", " # note\n\n  "),
             lambda text: "# from C:\\art\\\n" + text + "\0", lambda text: text + "\x1a"]
    all_look_plain(folder, *({name: form(text) for name, text in PLAIN.items()} for form in forms))


@test
def half_of_a_utf16_pair_is_named(folder):
    whole = "# \U0001F600\n" + OBJ
    all_look_plain(folder, {**PLAIN, "wall.obj": whole.encode("utf-16")})
    half = whole.replace("\n", "\ud800\n", 1).encode("utf-16", "surrogatepass")
    error = drawn(folder, {**PLAIN, "wall.obj": half}, status=1).done.stderr
    assert '"wall.obj" failed: it is not valid UTF-16' in error, error


@test
def faces_may_be_written_in_any_form(folder):
    face = "f 1/1/1 2/2/1 3/3/1 4/4/1"
    all_look_plain(folder,
                   edited("wall.obj", face, "f -4/-4/-1 -3/-3/-1 -2/-2/-1 -1/-1/-1"),
                   edited("wall.obj", face, "f 1/1 2/2 3/3 4/4"),
                   edited("wall.obj", face, "f 1/1/ 2/2/ 3/3/\nf 1/1 3/3 \\\r\n 4/4\nl 1 2\ns off"),
                   edited("wall.obj", "vn 0 0 1\n", ""),
                   edited("wall.obj", "vn 0 0 1", "vn -1.#IND -1.#IND -1.#IND"),
                   edited("wall.obj", "v 2 0 0", "v +2.0e0 .0 0. 1 0.5 0.5"))


@test
def a_concave_face_keeps_its_notch_from_whichever_corner_it_starts(folder):
    shape = "v 0 0 0\nv 3 0 0\nv 3 3 0\nv 2 3 0\nv 2 1 0\nv 1 1 0\nv 1 3 0\nv 0 3 0\n"
    wanted = drawn(folder, {"u.obj": shape + "f 1 2 5 6\nf 2 3 4 5\nf 1 6 7 8\n"}).png
    for start in range(8):
        face = "f " + " ".join(str((start + step) % 8 + 1) for step in range(8))
        assert drawn(folder, {"u.obj": shape + face}).png == wanted


@test
def names_may_have_spaces_backslashes_and_the_wrong_case(folder):
    all_look_plain(
        folder,
        edited("wall.mtl", "maps/paint.ppm", ".\\MAPS\\\\Paint.PPM"),
        edited("wall.mtl", "maps/paint.ppm", "C:\\Users\\art\\maps\\paint.ppm"),
        edited("wall.mtl", "maps/paint.ppm", "../../home/art/maps/paint.ppm"),
        edited("wall.mtl", "newmtl paint", "newmtl PAINT"),
        {**edited("wall.obj", "wall.mtl", "more.mtl WALL.MTL"), "more.mtl": "newmtl other\n"},
        {**PLAIN, "__MACOSX/._wall.obj": b"\0\5"},
        {"deep/er/My Wall.OBJ": OBJ.replace("wall.mtl", "..\\my wall.mtl")
                                   .replace("paint", "Material #25"),
         "deep/my wall.mtl": 'newmtl Material #25\nmap_Kd "wet paint \u00e9.ppm"\n',
         "deep/wet paint \u00e9.ppm": PPM})


@test
def options_may_come_before_the_name_of_a_texture(folder):
    options = "-blendu on -bm 0.5 -o 0 0 0 -s 1 -mm 0 1 -t 0 0 -imfchan r -clamp off"
    all_look_plain(folder, edited("wall.mtl", "map_Kd", "map_Kd " + options),
                   edited("wall.mtl", "Kd 1 1 1", "Kd 0 0 0"))
    shifted = edited("wall.mtl", "map_Kd", "map_Kd -s 0.4 0.4 -o 0.05 0.55")
    assert drawn(folder, shifted).png == \
        drawn(folder, {**PLAIN, "maps/paint.ppm": "P3 1 1 1 1 0 0"}).png


def jpeg_of_one_grey_block():
    """8 by 8 pixels whose coefficients are all zero: a DC of size 0, then the end of the block."""
    def segment(marker, data):
        return bytes([0xFF, marker, 0, len(data) + 2]) + data
    tables = b"".join(segment(0xC4, bytes([kind, 1] + [0] * 16)) for kind in (0x00, 0x10))
    return (b"\xff\xd8" + segment(0xDB, bytes([0] + [1] * 64))
            + segment(0xC0, bytes([8, 0, 8, 0, 8, 1, 1, 0x11, 0])) + tables
            + segment(0xDA, bytes([1, 1, 0, 0, 63, 0])) + b"\x3f\xff\xd9")


@test
def png_and_jpeg_textures_go_through_stb_image(folder):
    png = {**PLAIN, "maps/paint.ppm": make_png([[RED, GREEN], [BLUE, YELLOW]])}
    done = draw(folder, "--assets", write_files(folder / "png", png), status=None).done
    if "install libstb-dev" in done.stderr:
        raise Skip("needs libstb-dev")
    all_look_plain(folder, png)
    assert drawn(folder, {**PLAIN, "maps/paint.ppm": jpeg_of_one_grey_block()}).png == \
        drawn(folder, {**PLAIN, "maps/paint.ppm": "P3 1 1 255 128 128 128"}).png
    holed = drawn(folder, {**PLAIN, "maps/paint.ppm": make_png([[(*RED, 0), (*GREEN, 255)]])})
    assert count(read_png(holed.png), "r") == 0 < count(read_png(holed.png), "g")
    huge = make_png([[RED] * 20000])
    assert "limit of 16384" in drawn(folder, {**PLAIN, "maps/paint.ppm": huge}, 1).done.stderr


def without(name):
    return {key: value for key, value in PLAIN.items() if key != name}


def circle(corners):
    return ("".join(f"v {math.cos(i * math.tau / corners)} {math.sin(i * math.tau / corners)} 0\n"
                    for i in range(corners)) + "f " + " ".join(map(str, range(1, corners + 1))))


@test
def a_broken_file_is_named_with_its_cause_and_the_rest_is_drawn(folder):
    good = {"z.obj": "mtllib z.mtl\nusemtl z\n" + VERTICES + "f 1 2 3 4",
            "z.mtl": "newmtl z\nKd 0 1 1"}
    for files, name, cause in [
        (without("maps/paint.ppm"), "maps/paint.ppm", "no such file"),
        (without("wall.mtl"), "wall.mtl", "no such file"),
        (edited("maps/paint.ppm", "255 255 0", ""), "maps/paint.ppm", "ends before its last pixel"),
        (edited("maps/paint.ppm", "2 2", "2 99999"), "maps/paint.ppm", "from 1 to 16384"),
        (edited("wall.mtl", "Kd 1 1 1", "Kd 1 x"), "wall.mtl", 'line 2: "x" is not a number'),
        ({**PLAIN, "wall.mtl": "<html>"}, "wall.mtl", "it has no newmtl"),
        (edited("wall.obj", "4/4/1", "5/4/1"), "wall.obj", "line 12: there is no vertex 5"),
        (edited("wall.obj", "4/4/1", "4/-9/1"), "wall.obj", "no texture coordinate -9"),
        (edited("wall.obj", "v 2 0 0", "v 2,5 0 0"), "wall.obj", "decimals need a point"),
        (edited("wall.obj", "v 2 0 0", "v 2 0 nan"), "wall.obj", "line 3: number 3 is not finite"),
        (edited("wall.obj", "v 2 0 0", "v 2 0"), "wall.obj", "needs 3 numbers, and has 2"),
        (edited("wall.obj", "v 2 0 0", "v 2e30 0 0"), "wall.obj", "past the limit"),
        ({"wall.obj": circle(4097)}, "wall.obj", "limit of 4096 corners"),
        ({**PLAIN, "wall.mtl": ""}, "wall.mtl", "the file is empty"),
        ({"wall.obj": VERTICES}, "wall.obj", "it has no faces"),
        ({"wall.obj": b"\x64\x86\0\0code"}, "wall.obj", "not a text file"),
    ]:
        drawing = drawn(folder, {**files, **good}, status=1)
        assert any(f'"{name}"' in line and cause in line
                   for line in drawing.done.stderr.splitlines()), drawing.done.stderr
        picture = read_png(drawing.png)
        assert count(picture, "rb") > 200 and count(picture, "gb") > 1000
    assert drawn(folder, {"wall.obj": circle(4096)}).done.stderr == ""


@test
def an_unknown_material_is_named_as_text(folder):
    done = drawn(folder, edited("wall.obj", "usemtl paint", "usemtl a\x1b[2J%s")).done
    assert done.stderr.endswith('no material "a?[2J%s"\n')


@test
def a_missing_texture_is_traced_to_its_model(folder):
    assert '"maps/paint.ppm", of "wall.mtl", of "wall.obj"' in \
        drawn(folder, without("maps/paint.ppm"), status=1).done.stderr


main()
