"""Each promise, judged by what the sandbox saw. A function gives the breaches that it finds."""

import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta

QUOTA, MINUTE = 10, timedelta(minutes=1)
MIRRORED = ["event_id", "status", "attempt", "resend", "last_attempt_at", "response_status"]
# The errors that a log may show, each with the parts whose fault explains it. The first fits.
EXPLAINED_BY = {
    r"(django\.db|psycopg)\S*(OperationalError|InterfaceError|AdminShutdown|ConnectionTimeout)": [
        "database"
    ],
    r"(kombu|redis)\.\S*(OperationalError|ConnectionError|TimeoutError)|\S*SchedulingError": [
        "redis"
    ],
    r"Connection(Refused|Reset)Error|TimeoutError": ["redis"],
    r"BrokenPipeError": ["redis", "worker"],
    r"billiard\.\S*(WorkerLostError|ExceptionWithTraceback)": ["worker"],
}
EXPLAINED_STATUS = {500: "database", 503: "provider"}
# A broken connection is found out when it is next used, which a call to the gateway can put off.
LOG_DELAY_SECONDS = 20
LOGGED_AT = re.compile(r"^\d{4}-\d\d-\d\dT[\d:]{8}[+-]\d{4}", re.MULTILINE)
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


def retried(calls):
    """The keys of the commands that were tried again after a fault had met a try of theirs."""
    statuses = defaultdict(list)
    for call in calls:
        # These two refuse a token, which happens with no fault at all.
        if call["key"] and call["status"] not in (401, 403):
            statuses[call["key"]].append(call["status"])
    return {key: tries for key, tries in statuses.items() if len(tries) > 1}


def untested(calls, carried_out, *, min_retried, min_slices):
    """A run in which no fault met a command would pass whatever the code did."""
    slices = Counter(each["endpoint"] for each in carried_out if each["kind"] == "replay")
    found = []
    if len(retried(calls)) < min_retried:
        found.append(f"only {len(retried(calls))} commands were tried twice")
    if max(slices.values(), default=0) < min_slices:
        found.append(f"no replay had {min_slices} slices")
    return found


def failed_pages(answers, outages):
    """503 is the page that says that the provider is away. Only the database excuses a 500."""
    return [
        f"{answer.status} from {answer.path}"
        for answer in answers
        if answer.status >= 500
        and not _overlaps(
            outages.get(EXPLAINED_STATUS.get(answer.status)), answer.began, answer.ended
        )
    ]


def exits(last_words):
    """Celery gives up on purpose if its children are killed before it has first connected."""
    return [
        f"{name} exited by itself: {line}"
        for name, lines in last_words.items()
        for line in lines
        if "Could not start worker processes" not in line
    ]


def surprises(logs, outages):
    """Each logged error that no fault of that time explains. Outages are in epoch seconds."""
    found = set()
    for name, text in logs.items():
        for match in RAISED.finditer(text):
            parts = next((v for k, v in EXPLAINED_BY.items() if re.fullmatch(k, match[1])), [])
            stamp = (LOGGED_AT.findall(text, 0, match.start()) or ["1970-01-01T00:00:00Z"])[-1]
            at = datetime.fromisoformat(stamp).timestamp()
            # A log's times are cut to the second.
            if not any(_overlaps(outages.get(p), at - LOG_DELAY_SECONDS, at + 1) for p in parts):
                found.add(f"{name} logged at {stamp}: {match[0].splitlines()[-1]}")
    return sorted(found) + [f"a deadlock in {name}" for name in logs if "deadlock" in logs[name]]


def _overlaps(outages, began, ended):
    return any(began < end and start < ended for start, end in outages or [])


def _resends(calls):
    return [call for call in calls if call["path"].endswith("/resend")]


def _time(row):
    return datetime.fromisoformat(row.get("occurred_at") or row["created_at"])


def _differences(name, ours, theirs):
    return [
        *(f"{name} only in Waybill: {row}" for row in ours - theirs),
        *(f"{name} only at the gateway: {row}" for row in theirs - ours),
    ]
