/* What the parts of the checker share. */
#pragma once

#include "format/check/diagnosis.h"
#include "format/match/endgame.h"
#include "format/support/text.h"

struct rank_notes {
    /* The rank's first wrong answer. */
    const struct finding *wrong;
    struct call_place wrong_place;
    int64_t wrong_at; /* the number of the call that completed it */
    char *wrong_text;
    bool wrong_came_late; /* after we stopped following causes */

    /* A fault of the application's in a transfer that never completed, which would explain a crash. */
    const struct finding *culprit;
    bool suspect; /* likewise, but it might not */

    bool is_lost;     /* its record is missing, or sure to stop early */
    bool fell_silent; /* with all of its node, long before others */
};

/* One rank's end of a message or collective. A group of these is one exchange. */
struct link {
    int rank;
    bool gives, takes, ends_group;
    int64_t began, ended;
};

struct checker {
    struct matcher *matcher;
    const struct trace *trace;
    struct diagnosis diagnosis;
    struct rank_notes *ranks;
    struct map findings;
    bool is_replay, concluded;
    ARRAY(struct link) links;
    bool has_wrong_answer;
    struct buffering *buffering;
};

/* findings.c. Counts an instance; `other` may be NULL. The text is made only for the first. */
__attribute__((format(printf, 6, 7))) struct finding *finding_add(struct checker *checker, const char *kind,
                                                                  enum blame blame, struct call_place place,
                                                                  const struct call_place *other,
                                                                  const char *format, ...);
void finding_set_fact(struct finding *finding, const char *key, int64_t value);

/* Takes over `text`. */
struct finding *finding_add_wrong_answer(struct checker *checker, const char *kind, struct call_place place,
                                         int64_t completed_at, char *text);

struct failure *failure_add(struct checker *checker, enum verdict verdict, enum blame blame,
                            struct call_place place, char *headline);

/* "rank 3  MPI_Send  call 12  ring.c:40". To be freed. */
char *describe_place(const struct diagnosis *diagnosis, struct call_place place);

/* The frames of a rank's stack as indented lines, or NULL if it has none. To be freed. */
char *describe_stack(const struct trace *trace, int rank, bool is_replay);

/* "rank 3" or "ranks 0-3". To be freed. */
char *describe_ranks(const range_list *ranks);

/* traffic.c: observers of the matcher. */
void traffic_check_call(struct checker *checker, const struct call *call, const struct match_step *step);
void traffic_check_message(struct checker *checker, const struct transfer *send,
                           const struct transfer *receive);
void traffic_check_stray_access(struct checker *checker, const struct transfer *access,
                                enum straying straying);
void traffic_check_overlap(struct checker *checker, const struct transfer *later,
                           const struct transfer *earlier);
void traffic_check_end(struct checker *checker);

/* Shared with the checks on collectives. A finding accuses a rank if its transfer never completed. */
void accuse(struct checker *checker, const struct transfer *transfer, const struct finding *finding);
void check_signatures(struct checker *checker, const struct transfer *send, struct block sent,
                      const struct transfer *receive, struct block received);
bool sent_hash_holds(const struct transfer *send);
bool received_hash_holds(const struct checker *checker, const struct transfer *receive);

/* Takes over `text`. */
void report_corruption(struct checker *checker, const struct transfer *receive, const char *kind, char *text);

/* collective.c */
void collective_check(struct checker *checker, const struct collective *collective);

/* signature.c. NULL if the first `bytes` of the two types hold the same kinds of value; else what differs. */
char *signature_difference(const struct datatype *sent, const struct datatype *received, int64_t bytes);

/* buffering.c */
struct buffering *buffering_new(struct checker *checker);
void buffering_follow_call(struct buffering *buffering, const struct call *call,
                           const struct match_step *step);
void buffering_follow_message(struct buffering *buffering, const struct transfer *send,
                              const struct transfer *receive);
void buffering_end(struct buffering *buffering);
void buffering_free(struct buffering *buffering);

/* causes.c */
void causes_follow_message(struct checker *checker, const struct transfer *send,
                           const struct transfer *receive);
void causes_follow_collective(struct checker *checker, const struct collective *collective);
bool causes_are_followed(const struct checker *checker);

/* For each rank, its first call that comes after another rank's wrong answer, or INT64_MAX. To be freed. */
int64_t *causes_spread(const struct checker *checker);

/* lost.c. The third says whether a node had fallen silent well before a rank ended. */
void lost_find_certain(struct checker *checker);
void lost_find_silent(struct checker *checker);
bool lost_came_before(const struct checker *checker, int rank);
const struct finding *lost_report(struct checker *checker, bool with_silent);

/* crash.c and hang.c add failures. */
bool crash_happened_on(const struct checker *checker, int rank);
int crash_cause_of_abort(const struct checker *checker, int rank); /* a peer that was killed first, or -1 */
void crash_explain(struct checker *checker);
bool hang_explain(struct checker *checker, const struct endgame *endgame);
void stop_explain(struct checker *checker, const struct endgame *endgame, const struct finding *lost);

/* waiting.c: appends a line for each group of `ranks` that were doing the same. Peers and sizes are left
 * out of a brief one. */
void describe_waiting(const struct checker *checker, const range_list *ranks, bool brief, char **text);

/* How long a rank had been waiting when last seen, in nanoseconds; 0 if it was not. */
int64_t waiting_time(const struct checker *checker, int rank);
