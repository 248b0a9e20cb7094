#include "support/progress.h"

#include "support/text.h"

#include <math.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

static volatile sig_atomic_t interrupted;

static void note_signal(int number) { interrupted = number; }

void cli_catch_signals(void)
{
    const int stoppers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(stoppers); i++) {
        struct sigaction inherited, action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
        /* A second Ctrl-C ends even a run that is stuck in a read. */
        if (stoppers[i] == SIGINT) action.sa_flags |= (int)SA_RESETHAND;
        if (sigaction(stoppers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(stoppers[i], &action, NULL);
    }
    /* The write then fails like any other, and its file is removed. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

bool cli_may_go_on(void) { return !interrupted; }

void cli_begin_stage(cli_run *run, const char *name)
{
    cli_end_stage(run);
    run->stage.name = name;
    run->stage.note[0] = '\0';
    run->stage.started = cli_now();
    cli_progress(run, 0);
}

static void draw(const char *name, const char *note, double done, double elapsed)
{
    enum { WIDEST_BAR = 40, AROUND_BAR = 42 };
    struct winsize window = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    int width = (int)fmin(fmax(columns - AROUND_BAR - (int)strlen(note), 5), WIDEST_BAR);
    char bar[WIDEST_BAR + 1] = "";
    for (int i = 0; i < width; i++) bar[i] = i < done * width - 0.5 ? '#' : '-';
    cli_text left = {""};
    if (done > 0 && done < 1 && elapsed > 0.3) {
        double seconds = ceil(elapsed * (1 - done) / done);
        left = seconds < 60 ? cli_format("%.0f s left", seconds)
                            : cli_format("%s left", cli_seconds(seconds).text);
    }
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s\033[K", columns - 1,
            cli_format("%-14s [%s] %3.0f%%  %s%s", name, bar, floor(100 * done), note, left.text).text);
}

bool cli_progress(void *user, double done)
{
    cli_run *run = user;
    double now = cli_now();
    if (!run->quiet && now - run->stage.drawn >= 0.1 && isatty(STDERR_FILENO)) {
        draw(run->stage.name, run->stage.note, done, now - run->stage.started);
        run->stage.drawn = now;
    }
    return !interrupted;
}

double cli_end_stage(cli_run *run)
{
    if (run->stage.drawn > 0) fputs("\r\033[K", stderr);
    run->stage.drawn = 0;
    return cli_now() - run->stage.started;
}
