#include "server/access/terms.h"

#include "net/memory.h"

struct term *terms_find(const struct chain *terms, struct bytes text)
{
    CHAIN_FOR_EACH(link, terms)
        if (bytes_equal(term_text(term_of(link)), text)) return term_of(link);
    return NULL;
}

static struct term *append(struct chain *terms, struct bytes text, unsigned tag)
{
    struct term *term = mem_alloc(sizeof *term + text.size);

    *term = (struct term){.tag = tag, .size = text.size};
    bytes_copy(term->text, text);
    chain_append(terms, &term->link);
    return term;
}

struct term *terms_add(struct chain *terms, struct bytes text)
{
    return terms_find(terms, text) ?: append(terms, text, 0);
}

void terms_remove(struct chain *terms, struct term *term)
{
    chain_remove(terms, &term->link);
    mem_free(term);
}

void terms_clear(struct chain *terms)
{
    CHAIN_FOR_EACH(link, terms) mem_free(term_of(link));
    *terms = (struct chain){0};
}

struct chain terms_copy(const struct chain *terms)
{
    struct chain copy = {0};

    CHAIN_FOR_EACH(link, terms) append(&copy, term_text(term_of(link)), term_of(link)->tag);
    return copy;
}
