"""Each way to install that the README gives, tried outside the checkout on the README's program."""

import os
import re
import shlex
import shutil

from check import CC, ROOT, main, run, test, tool

README = (ROOT / "README.md").read_text()
PROGRAM, RECIPE = (re.search(rf"^```{language}\n(.*?)^```$", README, re.M | re.S)[1]
                   for language in ["c", "cmake"])
# The README of 1.0.0 gave this one.
RELEASED_RECIPE = """cmake_minimum_required(VERSION 3.14)
project(game C)
include(FetchContent)
FetchContent_Declare(lifetimes GIT_REPOSITORY <url> GIT_TAG main)
FetchContent_MakeAvailable(lifetimes)
find_package(Threads REQUIRED)
add_executable(game game.c)
target_include_directories(game PRIVATE ${lifetimes_SOURCE_DIR})
target_link_libraries(game PRIVATE Threads::Threads)
"""
# A C library that keeps its threads apart, as glibc did until 2.34, so that the flag must be there.
THREADS_APART = ["-DCMAKE_HAVE_LIBC_PTHREAD=OFF", "-DTHREADS_PREFER_PTHREAD_FLAG=ON"]
# A library with no version of its own, which vendors the headers and is a package itself.
ENGINE = """cmake_minimum_required(VERSION 3.18)
project(engine C)
{before}
add_subdirectory({source}/examples/cmake lifetimes {excluded})
message(STATUS "it is [${{CMAKE_PROJECT_VERSION}}${{CMAKE_PROJECT_DESCRIPTION}}]")
add_library(engine engine.c)
target_link_libraries(engine PUBLIC lifetimes::lifetimes)
install(TARGETS engine {also} EXPORT engine)
export(EXPORT engine NAMESPACE engine:: FILE engine-targets.cmake)
configure_file(engine-config.cmake engine-config.cmake COPYONLY)
if(LIFETIMES_INSTALL)
  install(EXPORT engine NAMESPACE engine:: FILE engine-targets.cmake DESTINATION share/engine)
  install(FILES engine-config.cmake DESTINATION share/engine)
endif()
"""
ENGINE_CONFIG = """include(CMakeFindDependencyMacro)
find_dependency(lifetimes)
include("${CMAKE_CURRENT_LIST_DIR}/engine-targets.cmake")
"""
GAME_ON_ENGINE = """cmake_minimum_required(VERSION 3.18)
project(game C)
find_package(engine REQUIRED)
add_executable(game game.c)
target_link_libraries(game PRIVATE engine::engine)
"""


def plays(game, folder):
    (folder / "orc.txt").write_text("Charge!")
    assert run(game, cwd=folder).stdout.splitlines() == [
        "orc 1: Charge!", "The orc's id is stale, not dangling."]


def builds_and_runs(folder, *flags):
    (folder / "game.c").write_text(PROGRAM)
    run(CC, "game.c", *flags, "-o", "game", cwd=folder)
    plays(folder / "game", folder)


def cmake_builds_and_runs(folder, recipe, *options):
    game = folder / "my game"
    game.mkdir()
    (game / "game.c").write_text(PROGRAM)
    (game / "CMakeLists.txt").write_text(recipe)
    run(tool("cmake"), "-S", game, "-B", game / "build", *THREADS_APART, *options)
    assert "-pthread" in run("cmake", "--build", game / "build", "--verbose").stdout
    plays(game / "build" / "game", game)
    return game / "build"


def instead_of_fetching(line):
    recipe, count = re.subn(r"include\(FetchContent\).*MakeAvailable\(lifetimes\)", line, RECIPE,
                            flags=re.S)
    assert count == 1
    return recipe


def tarball(folder):
    run("make", "-C", ROOT / "tests", "dist", f"BUILD={folder}/made")
    [path] = folder.glob("made/lifetimes-*.tar.gz")
    return path


def unpacked(folder):
    run(tool("tar"), "-xzf", tarball(folder), cwd=folder)
    [path] = folder.glob("lifetimes-*")
    return path


def git_url(folder):
    origin = folder / "origin"
    shutil.copytree(ROOT / "examples", origin / "examples",
                    ignore=shutil.ignore_patterns("build", "scene.png"))
    for header in ROOT.glob("*.h"):
        shutil.copy(header, origin)
    git = [tool("git"), "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(*git, "init", "-b", "main")
    run(*git, "add", ".")
    run(*git, "commit", "-m", "The headers")
    return origin.as_uri()


def cloned(folder):
    run("git", "clone", git_url(folder), folder / "clone")
    return folder / "clone"


def each_source(folder):
    """A folder to work in, and the project's files there: from the tarball, and then from git."""
    for get in [unpacked, cloned]:
        place = folder / get.__name__
        place.mkdir()
        yield place, get(place)


def engine_on(source, folder, before="", also="", excluded=""):
    """Builds the engine. Gives its build tree, and all that CMake said."""
    engine = folder / "engine"
    engine.mkdir(exist_ok=True)
    (engine / "engine.c").write_text('#include "arena.h"\nArena engine_arena;\n')
    (engine / "engine-config.cmake").write_text(ENGINE_CONFIG)
    (engine / "CMakeLists.txt").write_text(
        ENGINE.format(source=source, before=before, also=also, excluded=excluded))
    done = run(tool("cmake"), "-S", engine, "-B", engine / "build", *THREADS_APART)
    run("cmake", "--build", engine / "build")
    return engine / "build", done.stdout + done.stderr


@test
def copying_the_files_is_enough(folder):
    for header in ROOT.glob("*.h"):
        shutil.copy(header, folder)
    builds_and_runs(folder, "-pthread")


@test
def the_tarball_unpacks_into_one_folder_that_is_enough(folder):
    source = unpacked(folder)
    assert f"{source.name}.tar.gz" in README
    assert (source / "LICENSE").read_text().startswith("MIT No Attribution")
    builds_and_runs(folder, f"-I{source}", "-pthread")


@test
def the_tarball_and_a_clone_each_draw_the_scene(folder):
    for _, source in each_source(folder):
        done = run("make", "-s", "-C", source / "examples", "run", "STB=no", "CFLAGS=-O0",
                   env={"PATH": os.environ["PATH"]})
        assert done.stdout.endswith("nothing leaked\n"), done.stdout
        assert (source / "examples" / "scene.png").read_bytes().startswith(b"\x89PNG")


@test
def cmake_fetches_the_target_from_a_git_url_and_installs_none_of_it(folder):
    build = cmake_builds_and_runs(folder, RECIPE.replace("<url>", git_url(folder)))
    run("cmake", "--install", build, "--prefix", folder / "shipped")
    assert not (folder / "shipped").exists()


@test
def cmake_fetches_the_target_from_the_tarball(folder):
    recipe = RECIPE.replace("GIT_REPOSITORY <url> GIT_TAG main", f"URL {tarball(folder)}")
    cmake_builds_and_runs(folder, recipe)


@test
def the_recipe_of_the_first_release_still_works(folder):
    cmake_builds_and_runs(folder, RELEASED_RECIPE.replace("<url>", git_url(folder)))


@test
def cmake_adds_a_copy_as_a_subdirectory(folder):
    for place, source in each_source(folder):
        line = f"add_subdirectory({source}/examples/cmake lifetimes)"
        cmake_builds_and_runs(place, instead_of_fetching(line))


@test
def an_install_serves_find_package_and_pkg_config_wherever_it_is_moved(folder):
    for place, source in each_source(folder):
        run(tool("cmake"), "-S", source / "examples" / "cmake", "-B", place / "build")
        run("cmake", "--install", place / "build", "--prefix", place / "first")
        prefix = (place / "first").rename(place / "moved")
        shutil.rmtree(source)
        assert (prefix / "share/doc/lifetimes/LICENSE").exists()
        cmake_builds_and_runs(place, instead_of_fetching("find_package(lifetimes 1.1 REQUIRED)"),
                              f"-DCMAKE_PREFIX_PATH={prefix}")

        env = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "share" / "pkgconfig")}
        version = run(tool("pkg-config"), "--modversion", "lifetimes", env=env).stdout.strip()
        assert (ROOT / "pool.h").read_text().startswith(f"/* pool.h {version}:")
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", "lifetimes", env=env).stdout)
        assert "-pthread" in flags
        builds_and_runs(place, *flags)


@test
def an_engine_that_vendors_the_headers_exports_its_build_tree_and_keeps_its_own_version(folder):
    build, said = engine_on(ROOT, folder)
    assert "it is []" in said and "Warning" not in said, said
    cmake_builds_and_runs(folder, GAME_ON_ENGINE, f"-Dengine_DIR={build}",
                          f"-Dlifetimes_DIR={build}/lifetimes")
    engine_on(ROOT, folder, also="lifetimes")  # it may take the target into its own set instead


@test
def an_engine_that_vendors_the_headers_installs_them_beside_itself(folder):
    source, option = unpacked(folder), "set(LIFETIMES_INSTALL ON)"
    assert option in (source / "examples/cmake/CMakeLists.txt").read_text()
    assert "out of the install" in " ".join(
        engine_on(source, folder, option, excluded="EXCLUDE_FROM_ALL")[1].split())
    build, said = engine_on(source, folder, option)
    assert "it is []" in said and "Warning" not in said, said
    run("cmake", "--install", build, "--prefix", folder / "sdk")
    shutil.rmtree(source)
    shutil.rmtree(build.parent)
    cmake_builds_and_runs(folder, GAME_ON_ENGINE, f"-DCMAKE_PREFIX_PATH={folder}/sdk")


@test
def find_package_refuses_an_unknown_component_and_a_later_version(folder):
    run(tool("cmake"), "-S", ROOT / "examples" / "cmake", "-B", folder / "package")

    def find(words, status, before=""):
        (folder / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.18)\nproject(game C)\n{before}\n"
            f"find_package(lifetimes {words})\n")
        return run("cmake", "-S", folder, "-B", folder / "build",
                   f"-Dlifetimes_DIR={folder}/package", status=status).stderr

    assert "no component physics" in find("REQUIRED COMPONENTS arena physics", 1)
    assert "not accepted" in find("1.99 REQUIRED", 1)
    version = re.search(r"\d+\.\d+\.\d+", (ROOT / "arena.h").read_text())[0]
    find(f"{version} EXACT REQUIRED COMPONENTS arena pool OPTIONAL_COMPONENTS physics", 0)
    find("REQUIRED", 0, before=f"add_subdirectory({ROOT}/examples/cmake lifetimes)")


main()
