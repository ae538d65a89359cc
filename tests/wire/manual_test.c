#include "tests/support/transcript.h"
#include "tests/support/wire.h"

WIRE_TEST(manual, the_examples_of_transactions_get_the_replies_shown)
{
    transcript_replay(CASES_DIRECTORY "/../../docs/transactions.md", 2);
}

WIRE_TEST(manual, the_example_of_a_test_passes) { transcript_replay(CASES_DIRECTORY "/../../docs/architecture.md", 2); }
