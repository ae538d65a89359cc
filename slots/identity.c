#include "slots/identity.h"

#include <ctype.h>

#include "net/random.h"

bool node_id_parse(struct bytes text, struct node_id *id)
{
    uint8_t strays = 0;

    if (text.size != NODE_ID_SIZE) return false;
    for (size_t i = 0; i < NODE_ID_SIZE; i++)
        strays |= ((uint8_t)(text.data[i] - '0') > 9) & ((uint8_t)(text.data[i] - 'a') > 'z' - 'a');
    if (!strays) *bytes_copy(id->text, text) = '\0';
    return !strays;
}

struct node_id node_id_draw(uint64_t *random_state)
{
    struct node_id id = {0};

    for (size_t i = 0; i < NODE_ID_SIZE; i++) id.text[i] = "0123456789abcdef"[random_next(random_state) % 16];
    return id;
}

static bool copy_word(struct bytes text, const char *punctuation, char *to, size_t capacity)
{
    if (text.size >= capacity) return false;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char character = (unsigned char)text.data[i];
        if (!isalnum(character) && !(character && strchr(punctuation, character))) return false;
    }
    *bytes_copy(to, text) = '\0';
    return true;
}

bool ip_parse(struct bytes text, char ip[IP_TEXT_SIZE]) { return copy_word(text, ".:-_", ip, IP_TEXT_SIZE); }

bool name_parse(struct bytes text, char name[NAME_SIZE]) { return copy_word(text, ".-_", name, NAME_SIZE); }
