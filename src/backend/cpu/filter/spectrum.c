#include "backend/cpu/filter/spectrum.h"

#include "core/memory.h"
#include "core/numbers.h"

#include <math.h>
#include <stdlib.h>

int32_t tl_bit_reversed(int64_t index, int64_t points)
{
    int64_t reversed = 0;
    for (int64_t bit = 1; bit < points; bit *= 2) reversed = 2 * reversed + ((index & bit) != 0);
    return (int32_t)reversed;
}

static tl_twiddles twiddles_of(double angle)
{
    tl_twiddles turns;
    for (int i = 0; i < 3; i++) {
        turns.cosine[i] = (float)cos((i + 1) * angle);
        turns.sine[i] = (float)sin((i + 1) * angle);
    }
    return turns;
}

static tl_mirrored_gain gain_of(const double *response, int64_t frequency, int64_t points)
{
    double low = response[frequency] / (double)points, high = response[points - frequency] / (double)points;
    double mean = (low + high) / 2, spread = (low - high) / 2,
           angle = TL_PI * (double)frequency / (double)points;
    return (tl_mirrored_gain){tl_bit_reversed(frequency, points), tl_bit_reversed(points - frequency, points),
                              (float)(mean - spread * sin(angle)), (float)(mean + spread * sin(angle)),
                              (float)(spread * cos(angle))};
}

tl_status tl_spectrum_init(tl_spectrum *spectrum, int64_t length, const double *response, tl_error *error)
{
    int64_t points = spectrum->points = length / 2;
    spectrum->twiddles = tl_allocate(points / 2, sizeof *spectrum->twiddles, error);
    spectrum->gains = tl_allocate(points / 2 + 1, sizeof *spectrum->gains, error);
    if (!spectrum->twiddles || !spectrum->gains) return TL_ERROR_MEMORY;
    for (int64_t size = points; size >= 4; size /= 4)
        for (int64_t i = 0; i < size / 4; i++)
            spectrum->twiddles[size / 4 + i] = twiddles_of(2 * TL_PI * (double)i / (double)size);
    for (int64_t frequency = 0; response && frequency <= points / 2; frequency++)
        spectrum->gains[frequency] = gain_of(response, frequency, points);
    return TL_OK;
}

void tl_spectrum_free(tl_spectrum *spectrum)
{
    free(spectrum->twiddles);
    free(spectrum->gains);
}
