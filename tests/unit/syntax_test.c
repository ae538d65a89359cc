#include <criterion/criterion.h>

#include "net/buffer.h"
#include "server/commands/catalog/syntax.h"

/* TOKEN=value, (block), {choice}; then ? if optional, + if multiple, and ! if the token repeats too. */
static void outline(const struct argument *argument, struct buffer *text)
{
    for (; argument; argument = argument->next) {
        buffer_append(text, argument->token);
        if (argument->token.size && argument->kind != ARGUMENT_TOKEN) buffer_append_char(text, '=');
        if (argument->kind == ARGUMENT_VALUE) buffer_append(text, argument->name);
        if (argument->parts) {
            buffer_append_char(text, argument->kind == ARGUMENT_BLOCK ? '(' : '{');
            outline(argument->parts, text);
            buffer_append_char(text, argument->kind == ARGUMENT_BLOCK ? ')' : '}');
        }
        buffer_printf(text, "%s%s%s%s", argument->optional ? "?" : "", argument->multiple ? "+" : "",
                      argument->multiple_token ? "!" : "", argument->next ? " " : "");
    }
}

static void assert_outline(const char *syntax, const char *wanted)
{
    struct arena arena = {0};
    struct buffer text = {0};

    outline(syntax_parse(syntax, &arena), &text);
    buffer_append_char(&text, '\0');
    cr_assert_str_eq(text.data, wanted);
    buffer_free(&text);
    arena_free(&arena);
}

Test(syntax, a_token_joins_the_required_value_after_it)
{
    assert_outline("", "");
    assert_outline("key [NX | XX] [EX seconds | KEEPTTL]", "key {NX XX}? {EX=seconds KEEPTTL}?");
    assert_outline("[LIMIT offset count] [COUNT count [ANY]]", "(LIMIT=offset count)? (COUNT=count ANY?)?");
    assert_outline("<MAXLEN | MINID> [= | ~] threshold FULL [depth]", "{MAXLEN MINID} {= ~}? threshold FULL depth?");
    assert_outline("[FILTERBY <MODULE name | PATTERN pattern>]", "FILTERBY={MODULE=name PATTERN=pattern}?");
}

Test(syntax, a_repetition_folds_into_what_it_repeats)
{
    assert_outline("key [key ...] timeout", "key+ timeout");
    assert_outline("key score member [score member ...]", "key (score member)+");
    assert_outline("[channel [channel ...]]", "channel?+");
    assert_outline("key [member ...]", "key member?+");
    assert_outline("[WEIGHTS weight [weight ...]]", "WEIGHTS=weight?+");
    assert_outline("[GET pattern [GET pattern ...]]", "GET=pattern?+!");
    assert_outline("[GET at | [WRAP] SET at value ...]", "{GET=at (WRAP? SET=at value)}?+");
}
