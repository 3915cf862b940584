/* heading.c: see heading.h. */
#include "heading.h"

enum { MAX_HEADER_ROW = 100 };

static ConfigType parse_type(Text text)
{
    for (int kind = CONFIG_INT; kind <= CONFIG_STRING; kind++) {
        for (unsigned lanes = 0; lanes <= CONFIG_MAX_LANES; lanes++) {
            ConfigType type = {(ConfigKind)kind, lanes};
            const char *name = config_type_name(type);
            if (name && text_is(text, name)) return type;
        }
    }
    return (ConfigType){CONFIG_MISSING, 0};
}

static const char *check(Heading heading)
{
    ConfigType type = heading.type;
    if (type.kind == CONFIG_MISSING)
        return "has an unknown type: use int, float, bool, string, vec2, vec3, vec4, "
               "or a list such as int[]";
    if (heading.is_key &&
        (type.lanes != 1 || (type.kind != CONFIG_INT && type.kind != CONFIG_STRING)))
        return "cannot be the key, which is an int or a string";
    if (text_size(heading.name) == 0) return "has no name before its type";
    if (text_size(heading.name) > CONFIG_MAX_NAME) return "has a name of over 255 bytes";
    for (const char *c = ",;\""; *c; c++)
        if (text_find(heading.name, *c) < heading.name.end)
            return "has a separator or a quote in its name";
    return text_name_problem(heading.name);
}

Heading heading_parse(CsvCell cell)
{
    Text text = text_trim(cell.text);
    const char *colon = text_find(text, ':');
    Heading heading = {.name = text_trim((Text){text.at, colon}), .problem = cell.problem};
    if (heading.problem || colon == text.end || *text.at == '#') return heading;

    Text type = {colon + 1, text.end};
    heading.is_key = text_take_last(&type, " key");
    heading.type = parse_type(text_trim(type));
    heading.problem = check(heading);
    return heading;
}

/* How much a row looks like the header: a key counts for more than any number of typed columns. */
static unsigned score_row(Csv *csv)
{
    unsigned typed = 0;
    bool has_key = false;
    for (CsvCell cell; csv_next_cell(csv, &cell);) {
        Heading heading = heading_parse(cell);
        if (heading.problem || heading.type.kind == CONFIG_MISSING) continue;
        typed += typed < CONFIG_MAX_COLUMNS;
        has_key |= heading.is_key;
    }
    return typed + (has_key ? CONFIG_MAX_COLUMNS : 0);
}

Csv heading_find_row(Text text)
{
    Csv best = {.rest = text, .separator = ','};
    unsigned best_score = 0;
    for (const char *separator = ",;\t"; *separator; separator++) {
        Csv csv = {.rest = text, .separator = *separator};
        while (csv.row < MAX_HEADER_ROW && csv_next_row(&csv)) {
            Csv start = csv;
            unsigned score = score_row(&csv);
            if (score > best_score) {
                best = start;
                best_score = score;
            }
            if (score > CONFIG_MAX_COLUMNS) break;
        }
    }
    return best;
}
