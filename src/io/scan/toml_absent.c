/* Stands in for toml.cpp in a Python package that was built without toml++. */
#include "io/scan/toml.h"

tl_status tl_toml_parse(const char *text, const char *name, tl_toml_visitor visit, void *user,
                        tl_error *error)
{
    (void)text, (void)visit, (void)user;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "%s: this build has no scan files: install toml++ (on Debian: libtomlplusplus-dev), and build again",
        name);
}
