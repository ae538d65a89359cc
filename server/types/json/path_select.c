/* path_select.c: runs a path on a document, depth first. Every step leads deeper, so the depth limit and the parser's
 * limit on nesting bound the recursion; the meter bounds the rest. */
#include "net/memory.h"
#include "server/types/json/path_tree.h"
#include "server/types/json/regex.h"

enum {
    MATCH_COST = 8,         /* Keeps the list of matches within a small multiple of the document's size. */
    UNWEIGHED_MATCHES = 16, /* So few cannot make a reply much larger than the document. */
};

struct selection {
    struct json *root;
    struct json_matches *matches; /* The queries of a filter use its end as a stack. */
    struct meter meter;
    struct regex_cache *regexes;
    struct values *memos;     /* By a term's memo. One that is still zeroed has not been worked out. */
    struct buffer remembered; /* The values that memos refer to. */
};

/* The values of an operand: some matches, some remembered values, or one value that the document does not hold. */
struct values {
    enum { MATCHED, REMEMBERED, COMPUTED } source;
    size_t first, count;
    struct json computed;
};

static void follow(struct selection *selection, const struct path_step *step, struct json *value, struct json *parent,
                   uint32_t depth);

static struct json value_at(const struct selection *selection, const struct values *values, size_t index)
{
    if (values->source == MATCHED) return *selection->matches->items[values->first + index].value;
    if (values->source == COMPUTED) return values->computed;
    return ((const struct json *)selection->remembered.data)[values->first + index];
}

static struct values computed(struct json value)
{
    return (struct values){.source = COMPUTED, .count = 1, .computed = value};
}

static struct values length_of(struct selection *selection, struct json value)
{
    if (json_is_container(value)) return computed(json_integer(json_count(value)));
    if (!json_is_string(value)) return (struct values){0};

    struct bytes text = json_text(&value);
    size_t characters = 0;
    meter_charge(&selection->meter, text.size / 8);
    for (size_t i = 0; i < text.size; i++) characters += (text.data[i] & 0xc0) != 0x80;
    return computed(json_integer(characters));
}

static struct values evaluate(struct selection *selection, const struct path_term *term, struct json *current);

static struct values work_out(struct selection *selection, const struct path_term *term, struct json *current)
{
    if (term->kind == TERM_LITERAL) return computed(term->literal);
    if (term->kind == TERM_RELATIVE_QUERY || term->kind == TERM_ABSOLUTE_QUERY) {
        size_t first = selection->matches->count;
        follow(selection, term->steps, term->kind == TERM_RELATIVE_QUERY ? current : selection->root, NULL, 0);
        return (struct values){.first = first, .count = selection->matches->count - first};
    }
    struct values argument = evaluate(selection, term->operands, current);
    if (term->kind == TERM_COUNT) return computed(json_integer(argument.count));
    if (argument.count != 1) return (struct values){0};
    return term->kind == TERM_LENGTH ? length_of(selection, value_at(selection, &argument, 0)) : argument;
}

/* Matches last only as long as the test that asked for them. */
static struct values remember(struct selection *selection, struct values values)
{
    if (values.source != MATCHED) return values;

    size_t first = selection->remembered.size / sizeof(struct json);
    if (!meter_charge(&selection->meter, MATCH_COST * values.count)) values.count = 0;
    for (size_t i = 0; i < values.count; i++) {
        struct json value = value_at(selection, &values, i);
        buffer_append(&selection->remembered, BYTES_OF_OBJECT(value));
    }
    return (struct values){.source = REMEMBERED, .first = first, .count = values.count};
}

static struct values evaluate(struct selection *selection, const struct path_term *term, struct json *current)
{
    if (!term->memo) return work_out(selection, term, current);

    struct values *memo = &selection->memos[term->memo - 1];
    if (memo->source == MATCHED) *memo = remember(selection, work_out(selection, term, current));
    return *memo;
}

static bool is_less(struct json a, struct json b)
{
    if (json_is_number(a) && json_is_number(b)) return json_compare_numbers(a, b) < 0;
    return json_is_string(a) && json_is_string(b) && bytes_compare(json_text(&a), json_text(&b)) < 0;
}

/* The most that comparing two values can take. */
static size_t comparison_cost(struct json a, struct json b)
{
    if (json_tag(a) != json_tag(b) || (json_is_container(a) && json_count(a) != json_count(b))) return 1;

    /* Weighs no more of the heavier one than a few times the lighter. */
    for (size_t enough = 16;; enough *= 4) {
        size_t left = json_weight(a, enough), right = json_weight(b, enough);
        if (left <= enough || right <= enough) return MIN(left, right);
    }
}

static bool are_related(struct selection *selection, enum term_kind relation, struct json a, struct json b)
{
    if (relation == TERM_MATCH || relation == TERM_SEARCH)
        return meter_charge(&selection->meter, 1) && json_is_string(a) && json_is_string(b) &&
               regex_matches(&selection->regexes, json_text(&b), json_text(&a), relation == TERM_MATCH,
                             &selection->meter);

    meter_charge(&selection->meter, comparison_cost(a, b));
    switch (relation) {
    case TERM_LESS: return is_less(a, b);
    case TERM_GREATER: return is_less(b, a);
    case TERM_AT_MOST: return is_less(a, b) || json_equal(a, b);
    case TERM_AT_LEAST: return is_less(b, a) || json_equal(a, b);
    default: return json_equal(a, b);
    }
}

/* True if any value on the left is so related to any on the right. Nothing equals nothing. */
static bool compare(struct selection *selection, enum term_kind relation, const struct path_term *operands,
                    struct json *current)
{
    struct values left = evaluate(selection, operands, current), right = evaluate(selection, operands->next, current);

    if (!left.count && !right.count)
        return relation == TERM_EQUAL || relation == TERM_AT_MOST || relation == TERM_AT_LEAST;
    for (size_t i = 0; i < left.count; i++)
        for (size_t j = 0; j < right.count && !meter_is_spent(&selection->meter); j++)
            if (are_related(selection, relation, value_at(selection, &left, i), value_at(selection, &right, j)))
                return true;
    return false;
}

static bool holds(struct selection *selection, const struct path_term *term, struct json *current);

static bool decide(struct selection *selection, const struct path_term *term, struct json *current)
{
    switch (term->kind) {
    case TERM_OR:
    case TERM_AND: {
        bool decisive = term->kind == TERM_OR;
        for (const struct path_term *operand = term->operands; operand; operand = operand->next)
            if (holds(selection, operand, current) == decisive || meter_is_spent(&selection->meter)) return decisive;
        return !decisive;
    }
    case TERM_NOT: return !holds(selection, term->operands, current);
    case TERM_UNEQUAL: return !compare(selection, TERM_EQUAL, term->operands, current);
    case TERM_LITERAL: return term->literal.word != JSON_WORD_FALSE;
    default:
        return term->kind < TERM_OR ? evaluate(selection, term, current).count > 0
                                    : compare(selection, term->kind, term->operands, current);
    }
}

static bool holds(struct selection *selection, const struct path_term *term, struct json *current)
{
    size_t kept = selection->matches->count;
    struct values *memo = term->memo && term->kind >= TERM_OR ? &selection->memos[term->memo - 1] : NULL;

    if (!meter_charge(&selection->meter, 1)) return false;
    if (memo && memo->source == COMPUTED) return json_is_true(memo->computed);
    bool truth = decide(selection, term, current);
    if (memo) *memo = computed(json_boolean(truth));
    selection->matches->count = kept;
    return truth;
}

/* What a name or an index selects, or NULL. */
static struct json *child_of(struct json value, const struct path_selector *selector)
{
    if (selector->kind == SELECT_NAME) return json_is_object(value) ? json_member(value, selector->name) : NULL;
    if (!json_is_array(value)) return NULL;

    int64_t count = (int64_t)json_count(value), index = selector->index + (selector->index < 0 ? count : 0);
    return index >= 0 && index < count ? json_element(value, (size_t)index) : NULL;
}

static int64_t slice_bound(int64_t index, int64_t count, int64_t step)
{
    int64_t shift = step < 0 ? -1 : 0;

    if (index < 0) index += count;
    return MIN(MAX(index, shift), count + shift);
}

static void follow_slice(struct selection *selection, struct path_slice slice, const struct path_step *rest,
                         struct json *array, uint32_t depth)
{
    int64_t count = (int64_t)json_count(*array), stop = slice_bound(slice.stop, count, slice.step);

    for (int64_t i = slice_bound(slice.start, count, slice.step); slice.step > 0 ? i < stop : i > stop; i += slice.step)
        follow(selection, rest, json_element(*array, (size_t)i), array, depth + 1);
}

static void follow_selector(struct selection *selection, const struct path_selector *selector,
                            const struct path_step *rest, struct json *container, uint32_t depth)
{
    if (selector->kind == SELECT_NAME || selector->kind == SELECT_INDEX) {
        struct json *child = child_of(*container, selector);
        if (selector->kind == SELECT_NAME) meter_charge(&selection->meter, selector->name.size / 8);
        if (child) follow(selection, rest, child, container, depth + 1);
    } else if (selector->kind == SELECT_SLICE) {
        if (json_is_array(*container) && selector->slice.step)
            follow_slice(selection, selector->slice, rest, container, depth);
    } else {
        JSON_FOR_EACH(child, *container)
            if (selector->kind == SELECT_ALL || holds(selection, selector->filter, child))
                follow(selection, rest, child, container, depth + 1);
    }
}

static void follow(struct selection *selection, const struct path_step *step, struct json *value, struct json *parent,
                   uint32_t depth)
{
    if (!meter_charge(&selection->meter, 1)) return;
    if (!step) {
        /* A filter's few matches are soon dropped, so only a list that has to grow is charged. */
        if (selection->matches->count == selection->matches->capacity &&
            !meter_charge(&selection->meter, MATCH_COST * selection->matches->count))
            return;
        json_matches_add(selection->matches, value, parent, depth);
        return;
    }
    if (!json_is_container(*value)) return;
    for (const struct path_selector *selector = &step->selector; selector; selector = selector->next) {
        if (!meter_charge(&selection->meter, 1)) return;
        follow_selector(selection, selector, step->next, value, depth);
    }
    if (step->descends)
        JSON_FOR_EACH(child, *value) follow(selection, step, child, value, depth + 1);
}

static bool may_repeat(const struct path_step *step)
{
    int descents = 0;

    for (; step; step = step->next)
        if (step->selector.next || (step->descends && ++descents > 1)) return true;
    return false;
}

/* Commands go on to read each match in full, which repeats could make arbitrarily long. */
static void charge_for_reading(struct selection *selection)
{
    for (size_t i = 0; i < selection->matches->count && !meter_is_spent(&selection->meter); i++)
        meter_charge(&selection->meter, json_weight(*selection->matches->items[i].value, SIZE_MAX));
}

static void select_static(const struct path_step *step, bool stops_short, struct json *value,
                          struct json_matches *matches)
{
    struct json *parent = NULL;
    uint32_t depth = 0;

    matches->count = 0;
    for (; value && step && (step->next || !stops_short); step = step->next, depth++) {
        parent = value;
        value = child_of(*value, &step->selector);
    }
    if (value) json_matches_add(matches, value, parent, depth);
}

void json_path_select_parent(const struct json_path *path, struct json *root, struct json_matches *matches)
{
    select_static(path->steps, true, root, matches);
}

bool json_path_select(const struct json_path *path, struct json *root, struct json_matches *matches)
{
    if (path->is_static) {
        select_static(path->steps, false, root, matches);
        return true;
    }
    struct selection selection = {.root = root, .matches = matches, .meter = meter_start(*root)};

    if (path->memo_count) selection.memos = mem_zalloc(path->memo_count * sizeof *selection.memos);
    json_matches_free(matches);
    json_matches_init(matches);
    follow(&selection, path->steps, root, NULL, 0);
    if (matches->count > UNWEIGHED_MATCHES && may_repeat(path->steps)) charge_for_reading(&selection);
    regex_cache_free(selection.regexes);
    buffer_free(&selection.remembered);
    mem_free(selection.memos);
    return !meter_is_spent(&selection.meter);
}
