#include "io/scan/toml.h"

#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
/* toml++ asserts on some malformed text before it reports it, and with NDEBUG it assumes the same. */
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>
#include <vector>

namespace
{

bool append_number(const toml::node &node, std::vector<double> &numbers)
{
    if (const auto *integer = node.as_integer()) numbers.push_back(static_cast<double>(integer->get()));
    if (const auto *real = node.as_floating_point()) numbers.push_back(real->get());
    return node.is_number();
}

bool append_list(const toml::array &list, std::vector<double> &numbers)
{
    return std::all_of(list.begin(), list.end(),
                       [&](const toml::node &item) { return append_number(item, numbers); });
}

tl_toml_kind read_array(const toml::array &array, std::vector<double> &numbers, int64_t &row_length)
{
    if (array.empty() || !array[0].is_array())
        return append_list(array, numbers) ? TL_TOML_LIST : TL_TOML_OTHER;
    size_t length = array[0].as_array()->size();
    for (const toml::node &item : array) {
        const toml::array *row = item.as_array();
        if (!row || row->size() != length || !append_list(*row, numbers)) return TL_TOML_OTHER;
    }
    row_length = static_cast<int64_t>(length);
    return TL_TOML_ROWS;
}

struct located {
    const char *table;
    const toml::key *key;
    const toml::node *node;
};

tl_status visit_node(const located &at, tl_toml_visitor visit, void *user, tl_error *error)
{
    tl_toml_entry entry = {};
    entry.table = at.table;
    entry.key = at.key->data();
    entry.line = static_cast<int>(at.key->source().begin.line);
    entry.kind = at.node->is_table() ? TL_TOML_TABLE : TL_TOML_OTHER;
    std::vector<double> numbers;
    if (append_number(*at.node, numbers)) {
        entry.kind = TL_TOML_NUMBER;
    } else if (const auto *boolean = at.node->as_boolean()) {
        entry.kind = TL_TOML_BOOLEAN;
        numbers.push_back(boolean->get() ? 1 : 0);
    } else if (const auto *string = at.node->as_string()) {
        entry.kind = TL_TOML_STRING;
        entry.text = string->get().c_str();
    } else if (const auto *array = at.node->as_array()) {
        entry.kind = read_array(*array, numbers, entry.row_length);
    }
    entry.numbers = numbers.data();
    entry.count = static_cast<int64_t>(numbers.size());
    return visit(user, &entry, error);
}

tl_status visit_document(const toml::table &document, tl_toml_visitor visit, void *user, tl_error *error)
{
    std::vector<located> entries;
    for (const auto &[key, node] : document) {
        entries.push_back({"", &key, &node});
        if (const toml::table *table = node.as_table())
            for (const auto &[inner_key, inner_node] : *table)
                entries.push_back({key.data(), &inner_key, &inner_node});
    }
    std::stable_sort(entries.begin(), entries.end(), [](const located &a, const located &b) {
        return a.key->source().begin.line < b.key->source().begin.line;
    });
    for (const located &at : entries) TL_TRY(visit_node(at, visit, user, error));
    return TL_OK;
}

/* toml++ limits the nesting of values, but recurses once for each part of a dotted key. */
bool has_endless_key(const char *text)
{
    constexpr int MAX_DOTS = 1000;
    for (int dots = 0; *text; text++) {
        dots = *text == '\n' || *text == ',' ? 0 : dots + (*text == '.');
        if (dots > MAX_DOTS) return true;
    }
    return false;
}

/* The likely cause of a fault on this line, or nothing. */
const char *advice_for(std::string_view text, size_t number)
{
    for (; number > 1 && text.find('\n') != text.npos; number--) text.remove_prefix(text.find('\n') + 1);
    std::string_view line = text.substr(0, text.find_first_of("#\n"));
    if (line.find('\r') < line.find_last_not_of('\r') && line.find_last_not_of('\r') != line.npos)
        return "; lines must end in LF or CRLF";
    if (line.find_first_of("=[]") == line.npos) return "; a title or a remark must start with #";
    if (line.find('\\') != line.npos) return "; write paths with / in place of backslashes";
    size_t comma = line.find(',');
    bool in_number = comma != line.npos && comma > 0 && line[comma - 1] >= '0' && line[comma - 1] <= '9';
    if (in_number && line.find('[') > comma) return "; write decimals with a point, and lists in brackets";
    if (line.find_first_of("\"'[") == line.npos)
        return "; words go in quotes, and true and false in small letters";
    return "";
}

} // namespace

tl_status tl_toml_parse(const char *text, const char *name, tl_toml_visitor visit, void *user,
                        tl_error *error)
{
    if (has_endless_key(text)) return TL_FAIL(error, TL_ERROR_INPUT, "%s: a key is nested too deeply", name);
    try {
        toml::table document = toml::parse(std::string_view(text));
        return visit ? visit_document(document, visit, user, error) : TL_OK;
    } catch (const toml::parse_error &fault) {
        return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %u: this is not valid TOML (%s)%s", name,
                       fault.source().begin.line, fault.what(), advice_for(text, fault.source().begin.line));
    } catch (const std::exception &) {
        return TL_FAIL(error, TL_ERROR_MEMORY, "%s: there is not enough memory to read it", name);
    }
}
