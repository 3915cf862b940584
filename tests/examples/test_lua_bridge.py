"""examples/lua_bridge: real Lua scripts that hold ids. Each script makes its own assertions."""

import re

from check import example, main, run, test


def lua(folder, script, status=0, outlive=1):
    """Runs a script, and checks that Lua's heap ends up empty."""
    (folder / "s.lua").write_text(script)
    done = run(example("lua_bridge"), "s.lua", cwd=folder, status=status)
    ending = rf"outlived Lua: {outlive}\nLua's heap: 0 bytes in use, [1-9]\d+ at the peak\n$"
    assert re.search(ending, done.stdout), done
    assert status or done.stderr == "", done
    return done


@test
def the_demo_runs(folder):
    output = run(example("lua_bridge")).stdout
    for part in ("one object:\ttrue", "is stale, added at demo(1), removed at demo(3)",
                 "collection:\t1\n", "walks to\t3.0\t0.0\t0.0", "heap: 0 bytes in use"):
        assert part in output, output


@test
def warnings_and_errors_in_finalizers_are_printed(folder):
    (folder / "s.lua").write_text("""
        warn("low ", "@", "health")
        warn("@off") warn("unheard") warn("@on")
        setmetatable({}, {__gc = function() error("collected", 0) end})
        collectgarbage()
        kept = setmetatable({}, {__gc = function() error("closed", 0) end})
    """)
    lines = run(example("lua_bridge"), "s.lua", cwd=folder).stderr.splitlines()
    assert len(lines) == 3 and lines[0] == "warning: low @health", lines
    assert "__gc" in lines[1] and "collected" in lines[1] and "closed" in lines[2], lines


@test
def one_object_is_one_userdata_and_no_other_number_finds_it(folder):
    lua(folder, """
        local crate = world.spawn(1, 2, 3)
        local names = {[crate] = "crate"}
        collectgarbage()
        assert(names[world.find(crate:id())] == "crate" and world.find(crate:id() + 0.0) == crate)
        for _, id in ipairs{0, -1, crate:id() + 1, crate:id() | 1 << 60} do
            assert(world.find(id) == nil)
        end
        assert(not pcall(crate.position, io.stdout) and not pcall(crate.move_to, crate, 1, 2))
    """)


@test
def collection_takes_the_scripts_objects_and_never_the_engines(folder):
    lua(folder, """
        local ids = {player:id(), world.spawn(0, 0, 0):id()}
        world.spawn(0, 0, 0):keep()
        player = nil
        collectgarbage()
        assert(world.count() == 2 and world.find(ids[1]):alive() and not world.find(ids[2]))
    """, outlive=2)


@test
def an_object_pushed_again_before_its_finalizer_survives_it(folder):
    lua(folder, """
        collectgarbage("stop")
        local old = setmetatable({world.spawn(7, 8, 9)}, {__mode = "v"})
        local id, again = old[1]:id(), nil
        -- Finalizers run in reverse order of creation, so this one runs before the userdata's.
        setmetatable({}, {__gc = function() again = old[1] == nil and world.find(id) end})
        collectgarbage()
        assert(again:position() == 7 and world.find(id) == again)
        again = nil
        collectgarbage()
        assert(world.find(id) == nil)
    """)


@test
def a_finalizer_drops_its_own_claim_once_and_spares_the_slots_next_owner(folder):
    lua(folder, """
        local first = world.spawn(0, 0, 0)
        first:destroy()
        local second = world.spawn(0, 0, 0)
        first = nil
        collectgarbage()
        assert(second:alive())

        debug.getregistry()["objects by id"][second:id()] = nil  -- as a collection does
        local twin = world.find(second:id())
        for _ = 1, 3 do getmetatable(second).__gc(second) end
        assert(twin ~= second and twin:alive())
    """)


@test
def using_a_destroyed_object_is_an_error_that_says_why(folder):
    done = lua(folder, """local crate = world.spawn(0, 0, 0)
        crate:destroy()
        world.spawn(0, 0, 0)
        for _, method in ipairs{"position", "move_to", "on_tick", "keep", "destroy"} do
            local _, why = pcall(crate[method], crate, method == "on_tick" and print or 1, 2, 3)
            assert(why:find("the object is destroyed") and not crate:alive())
        end
        crate:position()
    """, status=1)
    assert done.stderr == ("s.lua:8: the object is destroyed: id 0x2000001 (slot 1, generation 1) "
                           "is stale, added at s.lua(1), removed at s.lua(2)\n"), done


@test
def c_holds_a_callback_until_it_is_replaced_ended_or_its_object_goes(folder):
    lua(folder, """
        local held = setmetatable({}, {__mode = "k"})
        local function callback()
            local own = {}
            held[own] = true
            return function() return own end
        end
        local function count()
            collectgarbage() collectgarbage()
            local n = 0
            for _ in pairs(held) do n = n + 1 end
            return n
        end
        local a, b, c = world.spawn(0, 0, 0), world.spawn(0, 0, 0), world.spawn(0, 0, 0)
        for _, object in ipairs{a, b, c, a} do object:on_tick(callback()) end
        assert(count() == 3)
        a:on_tick(nil)
        assert(count() == 2)
        coroutine.wrap(function() b:destroy() end)()
        assert(count() == 1)
        c = nil
        assert(count() == 0)
    """)


@test
def callbacks_may_destroy_anything_and_one_that_fails_is_let_go(folder):
    done = lua(folder, """
        a, b, c = world.spawn(0, 0, 0), world.spawn(0, 0, 0), world.spawn(0, 0, 0)
        a:on_tick(function(self) print("a") b:destroy() self:destroy() collectgarbage() end)
        b:on_tick(function() print("b") end)
        c:on_tick(function() print("c") error("c broke") end)
        player:on_tick(function(self, dt) print(self == player and dt) end)
    """, status=1)
    assert done.stdout.startswith("0.25\na\nc\n0.25\n0.25\nobjects"), done
    assert done.stderr == "s.lua:5: c broke\n", done


@test
def vectors_cross_without_allocating(folder):
    lua(folder, """
        local function walk(steps)
            local before = collectgarbage("count")
            for _ = 1, steps do
                local x, y, z = world.find(player:id()):position()
                player:move_to(x + 1, y - 1, z)
            end
            return collectgarbage("count") - before
        end
        collectgarbage("stop")
        walk(1)
        assert(walk(10000) == 0 and player:position() == 10001)
    """)


@test
def objects_churn_safely_while_the_collector_runs_in_small_steps(folder):
    lua(folder, """
        collectgarbage("incremental", 100, 100, 4)
        local ids, kept = {}, {}
        for i = 1, 20000 do
            ids[i % 499] = world.spawn(i % 499, 0, 0):id()
            local slot = i * 37 % 499
            kept[i % 20] = ids[slot] and world.find(ids[slot])
            for _, object in pairs(kept) do assert(object:alive()) end
            assert(not kept[i % 20] or kept[i % 20]:position() == slot)
        end
    """)


@test
def running_out_and_bad_scripts_are_errors_that_leak_nothing(folder):
    hoard = "local all = {} while true do all[#all + 1] = %s end"
    for script, cause in ((hoard % "world.spawn(0, 0, 0)", "no room for another object"),
                          (hoard % "{world.spawn(0, 0, 0), ('x'):rep(999)}", "not enough memory"),
                          ("player:", "s.lua:1:"), ("error({})", "no string"),
                          ("\x1bLua", "binary chunk")):
        assert cause in lua(folder, script, status=1).stderr
    assert "cannot open" in run(example("lua_bridge"), folder / "none.lua", status=1).stderr


main()
