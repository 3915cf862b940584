"""Teaches gdb to show ids, refs, tables, maps, pools, heaps, arenas and the asset cache.

Load it with `source lifetimes_gdb.py`, in gdb or in your ~/.gdbinit. Build the program with -g,
the file with the implementations too. README.md says what it shows.

It only reads memory, and calls nothing in your program, so it works on a core file. What it reads
is private to the headers: use the copy that came with yours.
"""

from collections import deque
from functools import lru_cache
from itertools import islice
from typing import Any, Callable, Iterator, Optional

import gdb  # type: ignore[import]

Value = Any  # a gdb.Value
Children = Iterator[tuple[str, Value]]
NONE = 0xFFFFFFFF  # no slot, no row


# ---- Reading values ------------------------------------------------------------------------------

def plain_type(value: Value) -> Any:
    return value.type.strip_typedefs().unqualified()


def is_pointer(value: Value) -> bool:
    return plain_type(value).code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF)


def pointer(address: Value, kind: str = "void") -> Value:
    return gdb.Value(int(address)).cast(gdb.lookup_type(kind).pointer())


def elements(array: Value) -> Iterator[Value]:
    return (array[i] for i in range(plain_type(array).range()[1] + 1))


def text(chars: Value) -> str:
    """A C string in quotes, with the escapes that gdb gives any other."""
    start = chars if is_pointer(chars) else chars.address
    return str(pointer(start, "char").format_string(address=False, symbols=False, max_elements=0,
                                                    repeat_threshold=0))


def counted(count: Value, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def bits_of(id: Value) -> int:
    """Of a HandleId, a typed id, an AssetId, or a plain number."""
    if is_pointer(id):
        id = id.referenced_value()
    return int(id["bits"] if plain_type(id).code == gdb.TYPE_CODE_STRUCT else id) % 2**64


class Shown:
    """One of the headers' structs."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def __getitem__(self, field: str) -> int:
        return int(self.value[field])

    def is_sound(self) -> bool:
        """False for what an uninitialised variable is likely to hold."""
        return True

    def summary(self) -> str:
        raise NotImplementedError

    def contents(self) -> Children:
        return iter(())


# ---- handle.h ------------------------------------------------------------------------------------

class Table(Shown):
    def is_sound(self) -> bool:
        return (self["index_bits"] <= 32 and text(self.value["owner"]["kind"]) == '"table"'
                and self["index_mask"] == 2**self["index_bits"] - 1
                and self["count"] <= self["used"] <= self["capacity"] <= self["index_mask"] + 1)

    def name(self) -> str:
        return f"table {text(self.value['owner']['name'])}"

    def piece(self, bases: str, index: int) -> int:
        """Where slot 0 would be in the piece of a stable table that has this slot."""
        return int(self.value["stable"][bases][(index | 1).bit_length() - 1])

    def item(self, index: int) -> Value:
        base = self.piece("item_bases", index) if index < self["scattered"] else self["items"]
        return pointer(base + index * self["stride"])

    def key(self, index: int) -> int:
        return int(pointer(self.item(index), "unsigned long long")[-1])

    def array(self, number: int, kind: str) -> Value:
        return pointer(self.value["arrays"]["at"][number], kind)

    def note(self, index: int) -> Value:
        stable = self.value["stable"]["on"]
        base = self.piece("note_bases", index) if stable else self.value["arrays"]["at"][0]
        return pointer(base, "Handle__Note")[index]

    def generation(self, key: int) -> int:
        return key >> self["index_bits"] & self["last_generation"]

    def tag(self, key: int) -> int:
        return key >> self["index_bits"] >> self["generation_bits"]

    def get(self, bits: int) -> Value:
        index = bits & self["index_mask"]
        return self.item(index) if index < self["used"] and self.key(index) == bits else pointer(0)

    def cell(self, bits: int, column: int) -> Value:
        rows, first_column = 1, 5  # among the table's arrays
        arrays = self.value["arrays"]
        size = int(arrays["sizes"][first_column + column]) if 0 <= column < 16 else 0
        if not size or not self.get(bits):
            return pointer(0)
        row = int(self.array(rows, "unsigned int")[bits & self["index_mask"]])
        return pointer(self.array(first_column + column, "char") + row * size)

    def was_issued(self, bits: int) -> bool:
        index = bits & self["index_mask"]
        spent = self.generation(self.key(index)) if index < self["touched"] else 0
        if self.value["loads"]["ceilings"] and index < self["used"]:
            spent = int(self.note(index)["ceiling"]) or spent
        if self["wrap"] and spent:
            spent = self["last_generation"]
        return 0 < (bits ^ self["tag_in_key"]) >> self["index_bits"] <= spent

    def site(self, words: str, origin: Value) -> str:
        if not origin["file"]:
            return ""
        files = self.value["debug"]["files"]
        names = files["grown"]["base"] or files["first"].address
        name = text(pointer(names, "char") + (int(origin["file"]) - 1))
        return f"{words} {name[1:-1]}({int(origin['line'])})"

    def history(self, bits: int) -> str:
        """What a table with desc.debug remembers of an id."""
        records, deaths = 3, 4  # among the table's arrays
        if not self.value["debug"]["on"]:
            return ""
        if self.get(bits):
            record = self.array(records, "Handle__Record")[bits & self["index_mask"]]
            return self.site(", added at", record["added"])
        ring, length = self.array(deaths, "Handle__Death"), self["capacity"] + 256
        newest = int(self.value["debug"]["next_death"]) - 1
        for age in range(min(length, 20000)):  # more would take seconds
            death = ring[(newest - age) % length]
            if death["id"]["bits"] == bits:
                verb = ", reissued" if death["reissued"] else ", removed"
                return (self.site(", added at", death["added"]) + verb
                        + self.site(" at", death["removed"]))
        return ", removed before the removals that this table remembers" * (length <= 20000)

    def status(self, bits: int) -> Optional[str]:
        """Of an id that this table has issued."""
        index = bits & self["index_mask"]
        if self.get(bits):
            pending = self.value["removal"]["pending"] and self.note(index)["next"] != NONE
            state = "live and pending" if pending else "live"
        elif self.was_issued(bits):
            state = "stale"
        else:
            return None
        return f"(slot {index}, generation {self.generation(bits)}) is {state}{self.history(bits)}"

    def explain(self, bits: int) -> str:
        """As handle_table_explain does."""
        if not bits:
            return "the id is null"
        if status := self.status(bits):
            return f"id {bits:#x} {status}"
        tag = self.tag(bits)
        if self.generation(bits) and tag != self["tag"] and not tag >> self["tag_bits"]:
            return f"id {bits:#x} is another table's: its tag is {tag}, not {self['tag']}"
        return f"id {bits:#x} was never issued by this table"

    def summary(self) -> str:
        others = {"pending": int(self.value["removal"]["pending"]), "retired": self["retired"]}
        return (f"{self.name()}: {counted(self['count'], 'live id')} in "
                f"{counted(self['capacity'], 'slot')}, "
                f"items of {counted(self['item_size'], 'byte')}"
                + "".join(f", {count:,} {what}" for what, count in others.items() if count))

    def contents(self) -> Children:
        keys = ((index, self.key(index)) for index in range(self["worn_out"], self["used"]))
        live = ((index, key) for index, key in keys if key & self["index_mask"] == index)
        for index, key in islice(live, self["count"]):
            yield f"[{key:#x}]", self.item(index)


class Map(Shown):
    def is_sound(self) -> bool:
        return self["count"] <= self["capacity"] and text(self.value["owner"]["kind"]) == '"map"'

    def item(self, row: int) -> Value:
        return pointer(self["items"] + row * self["item_size"])

    def get(self, bits: int) -> Value:
        index = bits & self["index_mask"]
        row = int(self.value["rows"][index]) if index < self["slot_count"] else NONE
        found = row != NONE and self.value["ids"][row]["bits"] == bits
        return self.item(row) if found else pointer(0)

    def summary(self) -> str:
        table = Table(self.value["table"].dereference()).name() if self["table"] else "no table"
        return (f"map {text(self.value['owner']['name'])} of {table}: "
                f"{counted(self['count'], 'item')} of {counted(self['item_size'], 'byte')}")

    def contents(self) -> Children:
        for row in range(self["count"]):
            yield f"[{bits_of(self.value['ids'][row]):#x}]", self.item(row)


class Id(Shown):
    """An id is only a number, so this asks each table in sight. Tags keep that to one answer."""

    def summary(self) -> str:
        bits = bits_of(self.value)
        if not bits:
            return "null id"
        tables = [table for table in in_sight() if isinstance(table, Table)]
        answers = [f"in {table.name()} {status}" for table in tables
                   if (status := table.status(bits))]
        return f"id {bits:#x} " + ("; or ".join(answers) or "of no table in sight")


# ---- pool.h --------------------------------------------------------------------------------------

class PoolObject(Shown):
    kind = ""

    def name(self) -> str:
        return f"{self.kind} {text(self.value['env']['reporter']['name'])}"

    def is_sound(self) -> bool:
        kind = self.value["env"]["reporter"]["kind"]
        return bool(kind[0]) and text(kind) == f'"{self.kind}"'


class Pool(PoolObject):
    kind = "pool"

    def is_sound(self) -> bool:
        return super().is_sound() and self["top"] <= self["drawn"] <= self["capacity"]

    def summary(self) -> str:
        return (f"{self.name()}: {counted(self['drawn'] - self['top'], 'live item')} of "
                f"{counted(self['item_size'], 'byte')}, peak {self['peak']:,}, "
                f"room for {self['capacity']:,}")

    def contents(self) -> Children:
        """By the index that pool_index gives."""
        later = (self.value["later"][number] for number in range(self["later_size"]))
        for chunk in filter(int, [self.value["first"], *later]):
            groups = pointer(chunk + 1, "Pool__Group")
            for first in range(0, int(chunk["span"]["count"]), 64):
                group = groups[first // 64]
                live = int(group["all"]) & ~int(group["vacant"])
                for slot in (slot for slot in range(64) if live >> slot & 1):
                    yield (f"[{int(chunk['base']) + first + slot}]",
                           pointer(int(group["items"]) + slot * self["stride"]))


class Heap(PoolObject):
    kind = "heap"

    def summary(self) -> str:
        """The heap's own counts take in the free blocks that wait in its caches."""
        count, used, mode = self["count"], self["used"], str(self.value["mode"])
        caches = [self.value["cache"]] if mode.endswith(("ONE_CACHE", "THREAD_CACHES")) else []
        if mode.endswith("THREAD_CACHES"):
            caches += filter(int, elements(self.value["threads"]["caches"]))
        for stack in (stack for cache in caches for stack in elements(cache["stacks"])):
            height = int(stack["top"] - stack["bottom"])
            count, used = count - height, used - height * int(stack["size"])
        capacity = used if mode.endswith("PASSTHROUGH") else self["capacity"]
        return (f"{self.name()}: {counted(count, 'live block')}, "
                f"{used:,} of {counted(capacity, 'byte')} in use")


class Ranges(PoolObject):
    kind = "ranges"

    def summary(self) -> str:
        return (f"{self.name()}: {self['count']:,} taken, {self['used']:,} of "
                f"{counted(self['size'], 'unit')} in use, peak {self['peak']:,}")


# ---- arena.h -------------------------------------------------------------------------------------

class Arena(Shown):
    def block(self) -> Value:
        return self.value["block"] or self.value["region"]

    def used(self) -> int:
        return int(self.block()["position"]) + self["cursor"] - int(self.block()["start"])

    def is_sound(self) -> bool:
        start, end = int(self.block()["start"]), int(self.block()["end"])
        return start <= self["cursor"] <= end and self.used() <= self["capacity"]

    def name(self) -> str:
        name = self.value["reporter"]["name"]
        return f"arena {text(name)}" if name[0] else "arena"

    def summary(self) -> str:
        desc = self.value["desc"]
        kind = "fixed" if desc["buffer"] else "virtual" if desc["reserve"] else "chained"
        return (f"{self.name()} ({kind}): {self.used():,} of {counted(self['capacity'], 'byte')} "
                f"in use, peak {max(self['peak'], self.used()):,}")


class Mark(Shown):
    def is_sound(self) -> bool:
        return Arena(self.value["arena"].dereference()).is_sound()

    def summary(self) -> str:
        return f"mark at byte {self['position']:,} of {Arena(self.value['arena']).name()}"


# ---- assetcache.h --------------------------------------------------------------------------------

def linked(ring: Value, kind: str, offset_of: Callable[[Value], Value]) -> Iterator[Value]:
    """The items of a list, each of which has its link at offset_of(item)."""
    offset, link = int(offset_of(pointer(0, kind)).address), ring["next"]
    while link != ring.address:
        yield pointer(int(link) - offset, kind)
        link = link["next"]


class Cache(Shown):
    def is_sound(self) -> bool:
        return bool(self.value["memory"]["desc"] == self.value["desc"].address)

    def name(self) -> str:
        return f"cache {text(self.value['memory']['name'])}"

    def slot(self, slab: str, bits: int) -> Optional[Value]:
        """Where an id or a ticket leads, if this cache has issued it."""
        own = self.value[slab]
        page = own["pages"][bits >> 16 & 255]
        chunk = page[bits >> 8 & 255] if page else None
        if not chunk or bits < int(own["first_id"]):
            return None
        slot = pointer(chunk + (bits & 255) * own["stride"], "Asset__Slot")
        return slot if bits < int(slot["id"]) + int(slot["used"]) else None

    def record(self, bits: int) -> Optional[Value]:
        slot = self.slot("assets", bits)
        record = pointer(slot, "Asset__Record") if slot and slot["id"] == bits else None
        return record if record and record["view"]["state"] else None

    def get(self, bits: int) -> Value:
        record = self.record(bits)
        return record["view"]["data"] if record else pointer(0)

    def title(self, record: Value) -> str:
        path = record["path"]
        short = record["path_size"] < path["text"].type.sizeof and not record["origin"]
        kind = text(self.value["types"][record["type"]]["name"])[1:-1]
        variant = f" variant {int(record['variant'])}" if record["variant"] else ""
        return f"{kind} {text(path['text'] if short else path['apart']['text'])}{variant}"

    def site(self, words: str, site: Value) -> str:
        if not site["file"]:
            return ""
        return f"{words} {text(self.value['sites'][site['file'] - 1])[1:-1]}({int(site['line'])})"

    def holder(self, ref: Value) -> str:
        named = ref["holder"] and ref["holder"][0]
        return (text(ref["holder"]) if named else "a ref") + self.site(" from", ref["acquired"])

    def holders(self, record: Value) -> Iterator[str]:
        for ref in linked(record["holders"], "Asset__Ref", lambda ref: ref["as"]["link"]):
            yield self.holder(ref)
        for edge in linked(record["dependents"], "Asset__Edge", lambda edge: edge["link"]):
            yield self.title(edge["owner"]["asset"])

    def asset(self, bits: int, with_holders: bool) -> str:
        record = self.record(bits)
        if not record:
            return f"asset {bits:#x}, which has left {self.name()}"
        line = f"{self.title(record)} is {str(record['view']['state'])[len('ASSET_'):]}"
        if version := record["current"]:
            line += f" at {int(version['data']):#x}, cost {int(version['cost']):,}"
        if with_holders:
            holders = list(islice(self.holders(record), 5))
            holders[4:] = ["others"] * len(holders[4:])
            line += f", held by {' and '.join(holders) or 'nothing'}"
        if record["error"]:
            error = text(record["error"] + 1)[1:-1].replace('\\"', '"')
            line += f"; {error}"
        return line

    def ref(self, slot: Value, ticket: int) -> str:
        ref, later = pointer(slot, "Asset__Ref"), int(slot["id"]) - ticket
        if not later:
            return self.holder(ref) + ":"
        if later != 2**24 or slot["used"]:  # the slot has been used again since
            return "a released ref:"
        released = self.site(" at", ref["as"]["released"]) if self.value["desc"]["debug"] else ""
        return f"a ref{self.site(' from', ref['acquired'])}, released{released}:"

    def summary(self) -> str:
        stats = self.value["stats"]
        budget = f" of {int(stats['budget']):,}" if stats["budget"] else ""
        return (f"{self.name()}: {counted(stats['count'], 'asset')}, "
                f"{counted(stats['refs'], 'ref')}, cost {int(stats['used']):,}{budget}")

    def contents(self) -> Children:
        slab = self.value["assets"]
        for index in range(int(slab["count"])):
            chunk = slab["pages"][index >> 16][index >> 8 & 255]
            record = pointer(chunk + (index & 255) * slab["stride"], "Asset__Record")
            if record["view"]["state"] and record["type"]:  # type 0 is the cache's own
                id = record["view"]["slot"]["id"]
                yield f"[{int(id):#x}]", pointer(id.address, "AssetId").dereference()


def caches() -> list[Cache]:
    return [cache for cache in in_sight() if isinstance(cache, Cache)]


class AssetId(Shown):
    def summary(self) -> str:
        bits = bits_of(self.value)
        answers = [cache.asset(bits, True) for cache in caches() if cache.slot("assets", bits)]
        return "; or ".join(answers) or (f"asset {bits:#x} of no cache in sight" if bits
                                         else "null asset")


class AssetRef(Shown):
    def summary(self) -> str:
        bits, ticket = bits_of(self.value["id"]), self["ticket"]
        answers = [f"{cache.ref(slot, ticket)} {cache.asset(bits, False)}" for cache in caches()
                   if cache.slot("assets", bits) and (slot := cache.slot("refs", ticket))]
        return "; or ".join(answers) or (f"ref to asset {bits:#x} of no cache in sight"
                                         if bits or ticket else "null ref")


# ---- Finding the tables and caches that an id might belong to ------------------------------------

OWNERS: dict[str, type[Shown]] = {"HandleTable": Table, "AssetCache": Cache}
SHOWN: dict[str, type[Shown]] = {
    **OWNERS, "HandleMap": Map, "HandleId": Id, "Pool": Pool, "PoolHeap": Heap,
    "PoolRanges": Ranges, "Arena": Arena, "ArenaMark": Mark, "AssetId": AssetId,
    "AssetRef": AssetRef}


def variables() -> Iterator[Value]:
    """The locals of each frame, from the newest, and the globals of those frames' files."""
    frame, seen = gdb.newest_frame(), set()
    for _ in range(100):
        if not frame:
            return
        try:
            block = frame.block()
        except RuntimeError:  # it has no debug information
            block = None
        while block:
            place = (block.start, block.end, block.is_global)
            if block.is_global or block.is_static:
                if place in seen:
                    break
                seen.add(place)
            for symbol in block:
                if symbol.is_variable or symbol.is_argument:
                    try:
                        yield symbol.value(frame)
                    except gdb.error:
                        continue
            block = block.superblock
        frame = frame.older()


def parts(value: Value) -> list[Value]:
    """What a value holds or points to, if a table or a cache could be in that."""
    kind = plain_type(value)
    if kind.code == gdb.TYPE_CODE_STRUCT:
        return [value[field] for field in kind.fields() if hasattr(field, "bitpos")]
    if kind.code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_ARRAY):
        return []
    if kind.target().strip_typedefs().code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_PTR):
        return []
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return list(islice(elements(value), 32))
    return [value.referenced_value()] if kind.code == gdb.TYPE_CODE_REF or value else []


@lru_cache(maxsize=1)
def in_sight_of(thread: int) -> list[Shown]:
    """Searches outwards from the variables, for a tenth of a second or so."""
    found: list[Shown] = []
    queue, seen = deque(variables()), set()
    for _ in range(10000):
        if not queue:
            break
        value = queue.popleft()
        try:
            name = plain_type(value).tag
            if name and value.address is not None:
                if (name, int(value.address)) in seen:
                    continue
                seen.add((name, int(value.address)))
            if name in OWNERS:
                found += [owner for owner in [OWNERS[name](value)] if owner.is_sound()]
            elif name == "HandleMap":
                queue.append(value["table"])
            elif name not in SHOWN:
                queue.extend(parts(value))
        except gdb.error:  # a bad pointer, or a variable that was optimised out
            continue
    return found


def in_sight() -> list[Shown]:
    thread = gdb.selected_thread()
    return in_sight_of(thread.global_num) if thread else []


# ---- What gdb sees -------------------------------------------------------------------------------

class Line:
    def __init__(self, line: str) -> None:
        self.to_string = lambda: line


class Listing(Line):
    def __init__(self, shown: Shown) -> None:
        super().__init__(shown.summary())
        self.children = shown.contents


def class_of(value: Value) -> Optional[type[Shown]]:
    """Other code may have an Arena or a Pool of its own, whose lack of our fields shows later."""
    kind = plain_type(value)
    if kind.code != gdb.TYPE_CODE_STRUCT:
        return None
    typed_id = len(kind.fields()) == 1 and str(kind.fields()[0].type).endswith("__Bits")
    return Id if typed_id else SHOWN.get(kind.tag)


def find_printer(value: Value) -> Optional[Line]:
    """None leaves the value to gdb, which shows its fields."""
    make = class_of(value)
    try:
        shown = make(value) if make else None
        if not shown:
            return None
        if not shown.is_sound():
            return Line(f"{plain_type(value).tag}: zeroed, or not set up")
        if plain_type(value).tag in OWNERS and all(value.address != owner.value.address
                                                   for owner in in_sight()):
            in_sight().append(shown)
        return Listing(shown) if type(shown).contents != Shown.contents else Line(shown.summary())
    except gdb.error:
        return None


class Call(gdb.Function):  # type: ignore[misc]
    """The same as the C call of this name, but it works on a core file, and in a condition."""

    def __init__(self, name: str, owner: str, answer: Callable[..., Any]) -> None:
        super().__init__(name)
        self.name, self.owner, self.answer = name, owner, answer

    def invoke(self, *arguments: Value) -> Any:
        wanted = self.answer.__code__.co_argcount
        if len(arguments) != wanted:
            raise gdb.GdbError(f"${self.name} takes {wanted} arguments, like the C call")
        owner, id, *numbers = arguments
        while is_pointer(owner) and plain_type(owner).target().code != gdb.TYPE_CODE_VOID:
            owner = owner.referenced_value()
        if plain_type(owner).tag != self.owner:
            raise gdb.GdbError(f"${self.name}: the first argument is no {self.owner}")
        shown = SHOWN[self.owner](owner)
        try:
            if not shown.is_sound():
                raise gdb.GdbError(f"${self.name}: the {self.owner} is zeroed, or not set up")
            return self.answer(shown, bits_of(id), *map(int, numbers))
        except gdb.error as error:
            raise gdb.GdbError(f"${self.name}: {error}") from None


Call("handle_table_get", "HandleTable", Table.get)
Call("handle_table_cell", "HandleTable", Table.cell)
Call("handle_table_explain", "HandleTable", Table.explain)
Call("handle_map_get", "HandleMap", Map.get)
Call("assetcache_get", "AssetCache", Cache.get)

setattr(find_printer, "name", "lifetimes")  # for `disable pretty-printer global lifetimes`
setattr(find_printer, "enabled", True)
gdb.pretty_printers[:] = [find_printer] + [printer for printer in gdb.pretty_printers
                                           if getattr(printer, "name", "") != "lifetimes"]
for event in gdb.events.cont, gdb.events.memory_changed, gdb.events.new_objfile:
    event.connect(lambda _: in_sight_of.cache_clear())
