-- Game-like scripting: entities with names, closures and growing logs come and go, and are saved.
local count = math.tointeger(...)
local world = {}
local function spawn(id)
    local entity = {name = "unit " .. id, position = {x = id, y = 0, z = 0}, log = {}}
    entity.describe = function() return ("%s at %d"):format(entity.name, entity.position.x) end
    return entity
end
math.randomseed(1)
for id = 1, count do world[id] = spawn(id) end
for step = 1, count * 12 do
    local id = math.random(count)
    local entity = world[id]
    entity.position = {x = entity.position.x + 1, y = step, z = 0}
    entity.log[#entity.log + 1] = entity.describe()
    if step % 5 == 0 then world[id] = spawn(step) end
    if step % 20 == 0 then entity.saved = table.concat(entity.log, "\n"):upper() end
end
if arg then print(world[count].describe()) end
