"""iCalendar files for tests."""


def text_of(*events, top=""):
    body = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{top}{body}END:VCALENDAR\n".encode()


def event(uid, start, title="Lecture", count=3):
    return f"UID:{uid}\nSUMMARY:{title}\nDTSTART:202103{start}00\nDURATION:PT1H\nRRULE:FREQ=WEEKLY;COUNT={count}"
