"""config_convert reads CSV as spreadsheets save it, and names the place of each mistake."""

import csv
import io
import json
import random
import resource
import signal
import struct

from check import ROOT, example, main, run, test

CONVERT, DUMP = example("config_convert"), example("config_dump")
SAMPLE = (ROOT / "examples/config_table/enemies.csv").read_text()


def attempt(folder, sheet, *options, **settings):
    (folder / "in.csv").write_bytes(sheet if isinstance(sheet, bytes) else sheet.encode())
    return run(CONVERT, *options, folder / "in.csv", folder / "out.table", **settings)


def rows(folder, sheet, *options):
    attempt(folder, sheet, *options)
    return [json.loads(line) for line in run(DUMP, folder / "out.table").stdout.split("\n")[:-1]]


def refusal(folder, sheet, *options, **settings):
    return attempt(folder, sheet, *options, status=1, **settings).stderr


def saved(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue()


def column(kind, cells, separator=","):
    return saved([["id:int key", f"x:{kind}"], *enumerate(cells)], delimiter=separator)


def assert_reads(folder, kind, expected, *options, separator=","):
    found = [row["x"] for row in rows(folder, column(kind, expected, separator), *options)]
    assert dict(zip(expected, found)) == expected, dict(zip(expected, found))


def assert_refuses(folder, kind, cells, cause, separator=","):
    lines = refusal(folder, column(kind, cells, separator)).splitlines()
    assert len(lines) == len(cells), lines
    for row, line in enumerate(lines, 2):
        assert f"row {row}, column B (x:{kind})" in line and cause in line, line


@test
def the_sample_has_the_values_that_it_shows(folder):
    table = rows(folder, SAMPLE)
    assert [row["id"] for row in table] == ["rat", "goblin", "bat", "troll", "dragon"]
    assert table[3] == {"id": "troll", "name": 'Grub "the Patient"', "health": 2400,
                        "move_speed": 0.8, "flies": False, "size": [2, 3.5, 1.5],
                        "drops": ["coin", "club", "key"], "waves": [5]}


@test
def every_encoding_separator_line_end_and_quoting_gives_the_same_table(folder):
    table = list(csv.reader(SAMPLE.replace("Goblin", "Gøblin 表 😀").splitlines()))
    assert rows(folder, saved(table))[1]["name"] == "Gøblin 表 😀"
    expected = (folder / "out.table").read_bytes()
    for encoding in ["utf-8", "utf-16-le", "utf-16-be"]:
        for mark in ["", "\ufeff"]:
            for separator, end in [(",", "\r\n"), (";", "\n"), ("\t", "\r")]:
                for quoting in [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]:
                    text = saved(table, delimiter=separator, lineterminator=end, quoting=quoting)
                    attempt(folder, (mark + text).encode(encoding))
                    assert (folder / "out.table").read_bytes() == expected, (encoding, text)


@test
def titles_empty_rows_comments_and_spaces_are_passed_over(folder):
    sheet = ('sep=;\n"Best" enemies, all of them\nUnit: int;;\n\n'
             ' X : Int ; ID:String Key;\n;;\n   \n 1 ;\u00a0a ;\n2;#b;\n# a note\n3;c\n;;\n\x1a')
    assert attempt(folder, sheet).stderr == ""
    assert rows(folder, sheet) == [{"X": 1, "ID": "a"}, {"X": 3, "ID": "c"}]


@test
def only_the_key_can_turn_a_full_row_into_a_comment(folder):
    assert rows(folder, "tint:string,id:int key\n#ff0000,1") == [{"tint": "#ff0000", "id": 1}]


@test
def strings_keep_their_quotes_line_breaks_and_quoted_spaces(folder):
    assert_reads(folder, "string", {'a, "b"': 'a, "b"', "1\r\n2\r3": "1\n2\n3", " a, ": " a, ",
                                    "Vite\u00a0!": "Vite\u00a0!", "%s\\n": "%s\\n", "": ""})
    assert rows(folder, 'id:string key\n5" nail') == [{"id": '5" nail'}]


@test
def numbers_and_bools_are_read_as_spreadsheets_show_them(folder):
    assert_reads(folder, "int", {
        "": 0, "+7": 7, "\u22127": -7, "12.0": 12, "12,00": 12, "1.2E+03": 1200, "007": 7,
        "1,234,567": 1234567, "1.234.567": 1234567, "1'234": 1234, "1\u202f234": 1234,
        str(2**63 - 1): 2**63 - 1, str(-2**63): -2**63})
    assert_reads(folder, "float", {
        "1.5": 1.5, "1,5": 1.5, ".5": 0.5, "0,125": 0.125, "-2e-3": -0.002, "15%": 0.15,
        "1,234.5": 1234.5, "1.234,5": 1234.5, "1\u00a0234,5": 1234.5, "1234.567": 1234.567,
        "1,234E+03": 1234, "3.4e38": 3.4e38})
    assert_reads(folder, "bool", {"TRUE": True, "Yes": True, "1": True, "WAHR": True,
                                  "False": False, "no": False, "0": False, "": False})


@test
def vectors_and_lists_take_the_usual_separators(folder):
    forms = ["1 2.5  3", "(1, 2.5, 3)", "1,2.5,3", "[1|2,5|3]", "1; 2,5; 3", "1 2,5 3", "1\n2.5\n3"]
    assert_reads(folder, "vec3", {"": [0, 0, 0], **{form: [1, 2.5, 3] for form in forms}})
    assert_reads(folder, "vec2", {"1,5": [1, 5]})
    assert_reads(folder, "int[]", {"": [], "[]": [], "1,5": [1, 5], "100, 200": [100, 200]})
    assert_reads(folder, "float[]", {"1,5|": [1.5], "1,2,3": [1, 2, 3]})
    assert_reads(folder, "bool[]", {"yes no": [True, False]})
    assert_reads(folder, "string[]", {"old axe, bow": ["old axe", "bow"], "a, b|": ["a, b"],
                                      'a||"c"': ["a", "", '"c"']})


@test
def an_ambiguous_number_is_an_error_unless_the_decimal_mark_is_known(folder):
    assert_refuses(folder, "int", ["1,234", "1.000", "-125.000"], "ambiguous")
    assert_refuses(folder, "float", ["1,234"], "ambiguous")
    assert_refuses(folder, "float", ["1.234", "1,234"], "ambiguous", separator=";")
    assert_refuses(folder, "float[]", ["1,5", "1,5, 2,5"], "ambiguous")
    assert_refuses(folder, "int[]", ["100,200", "1,000,000"], "ambiguous")
    for cells in [["1,234", "2.5"], ["1.234", "2,5"], ["1.234", "2,5", "2.5"]]:
        assert f'row 2, column B (x:float): "{cells[0]}" is ambiguous' in \
            refusal(folder, column("float", cells))

    assert_reads(folder, "float", {"1.234": 1.234})
    assert_reads(folder, "float", {"1.234": 1.234, "2.5": 2.5}, separator="\t")
    assert_reads(folder, "float", {"1,234": 1.234, "2,5": 2.5}, separator=";")
    assert_reads(folder, "float", {"1,234": 1234, "1.234": 1.234}, "--decimal=point")
    assert_reads(folder, "float", {"1,234": 1.234, "1.234": 1234}, "--decimal=comma")
    assert "decimal mark" in refusal(folder, column("float", ["1.5"]), "--decimal=comma")


@test
def each_bad_cell_is_named_with_its_row_and_column(folder):
    assert_refuses(folder, "float", ["lots", "NaN", "inf", "1 m", "1e", "-", "1.2.3", "1,23,456",
                                     "(5)", "5-", "３", "0x10", "1" * 65], "is not a number")
    assert_refuses(folder, "float", ["1e39", "1e-60", "1e99999999999"], "does not fit")
    assert_refuses(folder, "int", [str(2**63), str(-2**63 - 1), "1e19"], "does not fit")
    assert_refuses(folder, "int", ["1.5", "1e-1", "50%"], "not a whole number")
    assert_refuses(folder, "int", ["1.23457E+11"], "rounded")
    assert_refuses(folder, "bool", ["maybe", "2"], "neither true nor false")
    assert_refuses(folder, "vec3", ["1 2", "1"], "too few")
    assert_refuses(folder, "vec2", ["1 2 3"], "too many")
    assert_refuses(folder, "int[]", ["1||2", "1|x"], "is not a number")
    assert_refuses(folder, "string", ["#N/A", "#REF!"], "formula")
    assert_refuses(folder, "string", ["a\x1b[2J", "a\x7f"], "control character")


@test
def rows_and_columns_are_counted_as_in_the_spreadsheet(folder):
    sheet = 'Title\n\nid:int key,s:string' + "," * 26 + 'x:int\n1,"two\nlines"\n2' + "," * 27 + "?"
    assert 'row 5, column AB (x:int): "?" is not a number' in refusal(folder, sheet)


@test
def a_malformed_sheet_is_refused_with_its_cause(folder):
    head = "id:string key,x:string\n"
    for sheet, cause in [
        (head + "a,1\nb,2\nA,3", 'row 4, column A (id:string key): "A" is a duplicate of the key '
                                 'in row 2'),
        ("id:int key\n-1\n-01", 'row 3, column A (id:int key): "-1" is a duplicate'),
        (head + ",1", 'row 2, column A (id:string key): "" is no key'),
        (head + "#N/A,1", "formula"),
        (head + "a\u00a0b,1", "no-break"),
        (head + "k" * 256 + ",1", "over 255 bytes"),
        (head + 'a,"open\nb,2', "row 2, column B (x:string): \"open?b,2\" opens a quote"),
        (head + '#a,"open\nb,2', "never closed"),
        (head + 'a,"b"c', "after its closing quote"),
        (head + "a,1,234", 'row 2, column C: "234" is past the last heading'),
        (head + "a,b\0", "control character"),
        ("id:int key,,x:int\n1,2,3", 'row 2, column B: "2" is in a column with no heading'),
        ((head + "a,café").encode("cp1252"), 'row 2, column B (x:string): "caf?" is not valid'),
        ((head + "a,😀").encode("utf-16")[:-2], "not valid Unicode"),
        ((head + "a,bc").encode("utf-16")[:-1], "not valid Unicode"),
        ("id:int key,x:itn", 'row 1, column B: "x:itn" has an unknown type'),
        ("id:int key,a_b:int,A B:int", "name of an earlier column"),
        ("id:int key,:int", "no name"),
        ("id:int key,a\u00a0b:int", "no-break"),
        ("id:int key,x:int key", "second key"),
        ("id:float key,x:int", "cannot be the key"),
        ("id:int,x:int", "no column is the key"),
        ("id,x\n1,2", "no header"),
        ("", "no header"),
        (b"PK\3\4", "workbook"),
    ]:
        assert cause in refusal(folder, sheet), (sheet, refusal(folder, sheet))


@test
def what_may_be_a_slip_gets_a_warning(folder):
    lines = attempt(folder, "id:string key,x:int,Remarks\nBosses,,\na,1,ok\nTotal,1,\n").stderr
    assert 'warning: row 1, column C: "Remarks" has no type' in lines
    assert '"Bosses" becomes a row' in lines and '"Total" becomes a row' in lines
    assert lines.count("\n") == 3


def with_a_full_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@test
def the_old_table_stays_after_a_bad_sheet_or_a_full_disk(folder):
    attempt(folder, column("int", [1]))
    old = (folder / "out.table").read_bytes()
    refusal(folder, column("int", [2, "x"]))
    refusal(folder, SAMPLE + "rat,Again\n")
    assert "too large" in refusal(folder, SAMPLE, preexec_fn=with_a_full_disk)
    assert (folder / "out.table").read_bytes() == old
    assert sorted(path.name for path in folder.iterdir()) == ["in.csv", "out.table"]


@test
def a_slip_on_the_command_line_loses_no_sheet(folder):
    attempt(folder, SAMPLE)
    assert "not replaced" in run(CONVERT, folder / "in.csv", folder / "in.csv", status=1).stderr
    run(CONVERT, folder / "out.table", folder / "in.csv", status=1)
    assert (folder / "in.csv").read_text() == SAMPLE
    assert "No such file" in run(CONVERT, folder / "none.csv", folder / "t", status=1).stderr
    assert "usage" in run(CONVERT, "--decimal=dot", "a", "b", status=2).stderr


def with_little_time():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@test
def input_past_a_limit_is_refused_and_input_at_it_is_not(folder):
    def wide(count, kind="int"):
        return "id:int key" + "".join(f",c{i}:{kind}" for i in range(count - 1)) + "\n"

    def numbers(count):
        return "".join(f"{i}\n" for i in range(count))

    assert "256 columns" in attempt(folder, wide(256)).stdout
    assert "1 rows" in attempt(folder, "\n" * 99 + wide(1) + "1").stdout
    for sheet, cause in [(wide(257), "limit of 256 columns"),
                         ("\n" * 100 + wide(1), "first 100"),
                         ("id:int key" + "," * 16384, "over 16384 cells"),
                         (wide(1) + numbers(1000001), "row 1000002: the table is past its limit"),
                         (wide(256, "vec4") + numbers(20000), "16000000 values"),
                         (" " * (64 * 2**20 + 1), "64 MiB"),
                         (wide(1) + "x\n" * 100000, "more errors")]:
        lines = refusal(folder, sheet, preexec_fn=with_little_time)
        assert cause in lines and lines.count("\n") <= 22, lines


@test
def random_sheets_come_back_value_for_value(folder):
    for seed in range(12):
        rng = random.Random(seed)

        def word():
            return "".join(rng.choices('ab ,;"\n\té😀', k=rng.randrange(6))).join("<>")

        def single(value):
            return struct.unpack("f", struct.pack("f", value))[0]

        bits = rng.randrange(1, 64)
        table = [{"id": key, "n": rng.randrange(-2**bits, 2**bits), "s": word(),
                  "f": single(rng.uniform(-1, 1) * 10.0**rng.randrange(-30, 30)),
                  "l": [word() for _ in range(rng.randrange(4))]}
                 for key in rng.sample(range(-500, 500), 200)]
        cells = [[row["id"], row["n"], row["s"], repr(row["f"]), "".join(s + "|" for s in row["l"])]
                 for row in table]
        header = ["id:int key", "n:int", "s:string", "f:float", "l:string[]"]
        found = rows(folder, saved([header, *cells], delimiter=rng.choice(",;\t")))
        assert [{**row, "f": single(row["f"])} for row in found] == table, f"seed {seed}"

        keys = [row["id"] for row in table]
        by_key = run(DUMP, folder / "out.table", *keys).stdout
        assert by_key == run(DUMP, folder / "out.table").stdout, f"seed {seed}"


main()
