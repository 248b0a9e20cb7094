/* Runs a target without libFuzzer: fuzz_replay --target=NAME FILE... Each file goes in whole,
 * and cut short at several places. */
#include "harness.h"

int main(int count, char **arguments)
{
    enum { CUTS = 16 };
    static uint8_t data[1 << 20];
    LLVMFuzzerInitialize(&count, &arguments);
    REQUIRE(count > 2);
    for (int i = 2; i < count; i++) {
        FILE *file = fopen(arguments[i], "rb");
        REQUIRE(file);
        const size_t size = fread(data, 1, sizeof data, file);
        fclose(file);
        for (size_t cut = 0; cut <= CUTS; cut++) LLVMFuzzerTestOneInput(data, size * cut / CUTS);
        printf("%s: %s\n", arguments[i], *fault.message ? fault.message : "accepted");
        REQUIRE(acceptances > 0);
    }
    return 0;
}
