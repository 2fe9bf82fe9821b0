"""Each promise, judged by what the sandbox saw. A function gives the breaches that it finds."""

import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta

QUOTA, MINUTE = 10, timedelta(minutes=1)
MIRRORED = ["event_id", "status", "attempt", "resend", "last_attempt_at", "response_status"]
# What a log may show when Redis or PostgreSQL is taken away, or a worker's child is killed.
EXPECTED_ERRORS = re.compile(
    r"OperationalError|InterfaceError|AdminShutdown|Connection\w*Error|TimeoutError|BrokenPipeError"
    r"|SchedulingError|WorkerLostError|ExceptionWithTraceback|ConnectionTimeout"
)
# The last error of a chain.
RAISED = re.compile(
    r"^Traceback .*\n(?:[ \t].*\n)+([\w.]+).*$(?!\n\n(?:During|The above))", re.MULTILINE
)


def lost_commands(promised, carried_out):
    return [f"lost: {key}" for key in promised - {each["key"] for each in carried_out}]


def repeated_commands(calls, carried_out):
    keys = defaultdict(set)
    for call in _resends(calls):
        keys[call["path"]].add(call["key"])
    acts = Counter(
        (each["endpoint"], each["delivery_id"] or str(each["body"])) for each in carried_out
    )
    return [
        *(f"sent under two keys: {path}" for path, used in keys.items() if len(used) > 1),
        *(f"carried out {times} times: {act}" for act, times in acts.items() if times > 1),
    ]


def wrong_credits(endpoint, ledger, events):
    entries = Counter(entry["event_id"] for entry in ledger["entries"])
    return [
        f"{endpoint} credited {event['id']} {entries[event['id']]} times"
        for event in events
        if entries[event["id"]] != 1
    ]


def wrong_resends(endpoint, deliveries, wanted):
    """A handler that skips duplicates would hide a second resend from the ledger."""
    made = Counter(row["event_id"] for row in deliveries if row["resend"])
    return [
        f"{endpoint} was resent {event_id} {made[event_id]} times"
        for event_id in made.keys() | wanted
        if made[event_id] != (event_id in wanted)
    ]


def busiest_minute(calls):
    """The most resends that one endpoint was asked for in any minute."""
    times = defaultdict(list)
    for call in _resends(calls):
        if call["status"] != 401:  # refused before the gateway knows whose quota it is
            times[call["path"].partition("/deliveries/")[0]].append(call["at"])
    return max(
        (
            sum(start <= at < start + MINUTE for at in each)
            for each in times.values()
            for start in each
        ),
        default=0,
    )


def exceeded_quota(calls):
    busiest = busiest_minute(calls)
    refused = [f"429 for {call['key']}" for call in calls if call["status"] == 429]
    return refused + ([f"{busiest} resends in one minute"] if busiest > QUOTA else [])


def unequal_deliveries(ours, theirs):
    def rows(records):
        return {(row["id"], *(row[field] for field in MIRRORED)) for row in records}

    return _differences("delivery", rows(ours), rows(theirs))


def unequal_logs(name, ours, our_id, theirs, their_id):
    def rows(records, field):
        return Counter((row[field], _time(row)) for row in records).items()

    mirrored = [row for row in ours if row["source"] == "gateway"]
    return _differences(name, set(rows(mirrored, our_id)), set(rows(theirs, their_id)))


def unrecorded_commands(trail, carried_out):
    """The trail has one acceptance of each command that the gateway carried out, and no other."""
    accepted = Counter(row["body"]["key"] for row in trail if row["action"] == "command.accepted")
    done = Counter(each["key"] for each in carried_out)
    return _differences("acceptance", set(accepted.items()), set(done.items()))


def failed_pages(answers, database_outages):
    """503 is the page that says that the provider is away. Only the database excuses a 500."""
    return [
        f"{answer.status} from {answer.path}"
        for answer in answers
        if answer.status >= 500
        and answer.status != 503
        and not any(answer.began < end and start < answer.ended for start, end in database_outages)
    ]


def exits(last_words):
    """Celery gives up on purpose if its children are killed before it has first connected."""
    return [
        f"{name} exited by itself: {line}"
        for name, lines in last_words.items()
        for line in lines
        if "Could not start worker processes" not in line
    ]


def surprises(logs):
    found = {
        f"{name} logged {match[0].splitlines()[-1]}"
        for name, text in logs.items()
        for match in RAISED.finditer(text)
        if not EXPECTED_ERRORS.search(match[1])
    }
    return sorted(found) + [f"a deadlock in {name}" for name in logs if "deadlock" in logs[name]]


def _resends(calls):
    return [call for call in calls if call["path"].endswith("/resend")]


def _time(row):
    return datetime.fromisoformat(row.get("occurred_at") or row["created_at"])


def _differences(name, ours, theirs):
    return [
        *(f"{name} only in Waybill: {row}" for row in ours - theirs),
        *(f"{name} only at the gateway: {row}" for row in theirs - ours),
    ]
