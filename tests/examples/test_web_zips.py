"""examples/web with a visitor's ZIPs: each has one true outcome. See web_page.py."""

from check import main
from scenery import make_png
from web_page import CYAN, CYAN_PPM, MAGENTA, PICTURED, QUAD, ROOF, in_chromium

YELLOW = "r > 120 && g > 120 && b < 20"
PATCH = {"textures/roof.ppm": CYAN_PPM}


def model(colour):
    return {"model.obj": QUAD, "m.mtl": f"newmtl m\nKd {colour}\n"}


def no_zip_is_in_memory(page):
    page.until(lambda: page.text('#heap-legend [data-label="files"]') == "your ZIPs 0 B")


@in_chromium
def a_patch_changes_the_running_scene_however_it_was_zipped_until_it_is_removed(page):
    page.open_village()
    for files in [PATCH, {"My mod/Textures/Roof.PPM": CYAN_PPM, "My mod/.DS_Store": "x",
                          "__MACOSX/My mod/Textures/._Roof.PPM": "x"},
                  {"textures\\roof.ppm": CYAN_PPM, "textures\\Thumbs.db": "x"}]:
        assert page.add("patch.zip", files).lower() == "patch.zip replaces textures/roof.ppm."
        page.until(lambda: page.pixels(CYAN) > 1000)
        assert page.remove("patch.zip") == "patch.zip was removed."
        page.until(lambda: page.pixels(CYAN) == 0 and not page.text("#zips"))
    no_zip_is_in_memory(page)


@in_chromium
def a_visitors_models_get_a_level_and_their_names_stay_text(page):
    odd = "<img src=x onerror=alert(1)> 100% é#?.obj"
    files = {f"pack/{odd}": QUAD, "pack/broken.obj": "v 1 2 x\n",
             "pack/m.mtl": "newmtl m\nmap_Kd t.png", "pack/t.png": make_png([[(0, 255, 255)]])}
    page.open_village()
    said = page.drop({"<b>mine</b>.zip": page.zipped("a.zip", files).read_bytes()})
    assert said[0] == "<b>mine</b>.zip adds 2 models to “Your models”."
    page.settles_with(odd)
    page.until(lambda: page.pixels(CYAN) > 1000 and page.pixels(MAGENTA) > 1000)
    for place in page.row("broken.obj"), page.notices()[-1], page.text("#log"):
        assert "broken.obj" in place and 'line 1: "x" is not a number' in place, place
    assert page.value("$$('img, #notice b, #zips b, #log b').length") == 0

    page.remove("<b>mine</b>.zip")
    page.settles_with("models/house.obj")
    assert page.value("$('#gallery').disabled") and len(page.notices()) == 1
    no_zip_is_in_memory(page)


@in_chromium
def of_files_dropped_at_once_each_outcome_is_shown_and_logged(page):
    def zipped(files):
        return page.zipped("made.zip", files).read_bytes()

    whole = zipped({"textures/roof.ppm": CYAN_PPM * 50})
    files = {"empty.zip": (b"", "it is empty"),
             "text.zip": (b"This is no archive." * 9, "it is not a ZIP file"),
             "cut.zip": (whole[:-30], "it is cut short"),
             "stub.zip": (whole[:10], "it is cut short"),
             "hollow.zip": (zipped({}), "there are no files in it"),
             "damaged.zip": (whole[:50] + b"\xff\xff" + whole[52:], "textures/roof.ppm: "),
             "half.zip": (zipped({**PATCH, "models/tree.obj": "f 1 2 3\n"}),
                          "models/tree.obj: line 1")}
    page.open_village(PICTURED)
    said = page.drop({name: data for name, (data, _) in files.items()})
    assert said == page.texts("#log .bad") and len(said) == len(files), said
    for line, (name, (_, cause)) in zip(said, files.items()):
        assert line.startswith(f"{name} was not added: {cause}") and "mount" not in line, line
    assert page.pixels(CYAN) == page.pixels(MAGENTA) == 0 and page.pixels(ROOF) > 1000
    page.picture("refused")
    no_zip_is_in_memory(page)

    bad, good = page.drop({"text.zip": b"no archive", "good.zip": zipped(PATCH)})
    assert "text.zip was not added" in bad and good == "good.zip replaces textures/roof.ppm."
    assert page.texts("#zips span") == ["good.zip"]


@in_chromium
def a_patch_that_changes_nothing_or_not_all_that_it_meant_to_says_so(page):
    page.open_village()
    for wrong in "textures/roof.png", "roof.ppm", "a/b/textures/roof.ppm":
        said = page.add("patch.zip", {wrong: CYAN_PPM})
        assert "was not added" in said and "replaces nothing" in said, said
        assert "These names would work: textures/roof.ppm" in said and not page.text("#zips")
    assert "models/house.obj" in page.add("photos.zip", {"cat.jpg": "x"})
    page.picture("useless")

    assert page.add("some.zip", {**PATCH, "textures/brick.png": "x"}) == (
        "some.zip replaces textures/roof.ppm. The scene has no use for textures/brick.png.")
    assert "go to a level that uses it" in page.add("sand.zip", {"textures/sand.ppm": CYAN_PPM})
    assert "replaces textures/roof.ppm of some.zip" in page.add("later.zip", PATCH)
    assert "takes the place of the earlier ZIP" in page.add("later.zip", PATCH)
    assert page.texts("#zips span") == ["some.zip", "sand.zip", "later.zip"]


@in_chromium
def two_models_of_one_name_are_both_drawn_and_removing_a_patch_leaves_the_visitor_there(page):
    page.open_village()
    page.add("patch.zip", PATCH)
    page.choose(page.zipped("first.zip", model("0 1 1")), page.zipped("second.zip", model("1 1 0")))
    page.settles_with("second.zip/model.obj")
    page.until(lambda: page.pixels(CYAN) > 1000 and page.pixels(YELLOW) > 1000)
    page.picture("two-models")

    held, cached = page.having("held"), page.having("cached")
    page.remove("patch.zip")
    page.settles_with("model.obj")
    assert page.level() == "Your models" and page.having("held") == held
    assert page.having("cached") >= {"models/crate.obj", "textures/grass.ppm"} <= cached

    page.remove("first.zip")
    page.until(lambda: page.pixels(CYAN) == 0 and page.pixels(YELLOW) > 1000)
    assert page.level() == "Your models" and page.notices() == ["first.zip was removed."]


@in_chromium
def a_texture_that_a_model_lacks_is_named_and_a_second_zip_can_supply_it(page):
    page.open_village()
    page.add("bare.zip", {"model.obj": QUAD, "m.mtl": "newmtl m\nmap_Kd secret.png"})
    page.until(lambda: "secret.png: it is missing" in page.notices()[-1])
    assert not page.trouble() and not any("secret" in path for path in page.site.requests)
    said = page.add("skin.zip", {"secret.png": make_png([[(0, 255, 255)]])})
    assert said == "skin.zip supplies the missing secret.png."
    page.until(lambda: page.pixels(CYAN) > 1000 and page.pixels(MAGENTA) == 0)


main()
