#include "server/access/terms.h"

#include "net/memory.h"

static struct bytes text_of(const void *term) { return term_text(term); }

struct term *terms_find(const struct terms *terms, struct bytes text)
{
    return table_find(&terms->by_text, table_hash(text), text, text_of);
}

static struct term *append(struct terms *terms, struct bytes text, unsigned tag)
{
    struct term *term = mem_alloc(sizeof *term + text.size);

    *term = (struct term){.tag = tag, .size = text.size};
    bytes_copy(term->text, text);
    chain_append(&terms->in_order, &term->link);
    table_insert(&terms->by_text, table_hash(text), term, text_of);
    return term;
}

struct term *terms_add(struct terms *terms, struct bytes text)
{
    return terms_find(terms, text) ?: append(terms, text, 0);
}

void terms_remove(struct terms *terms, struct term *term)
{
    chain_remove(&terms->in_order, &term->link);
    table_remove(&terms->by_text, table_hash(term_text(term)), term);
    mem_free(term);
}

void terms_clear(struct terms *terms)
{
    table_clear(&terms->by_text, mem_free);
    *terms = (struct terms){0};
}

struct terms terms_copy(const struct terms *terms)
{
    struct terms copy = {0};

    CHAIN_FOR_EACH(link, &terms->in_order) append(&copy, term_text(term_of(link)), term_of(link)->tag);
    return copy;
}
