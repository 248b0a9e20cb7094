/* For bindings to other languages, which can then declare this library's own structs and functions. */
#ifndef TOMOLITH_BINDING_H
#define TOMOLITH_BINDING_H

#include "base.h"

/* The text of all the headers. */
TL_API const char *tl_header_text(void);

/* Fills a struct of that name, such as "tl_reader_options", from its `_defaults()` function. False if it has
 * none. */
TL_API bool tl_fill_defaults(const char *name, void *value);

#endif
