"""Sending events. They are queued on disk and retried in order, except door events, which are tried only once."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Connection, delete, func, select

from tallycam.errors import TallycamError
from tallycam.live.events.event import DOOR_EVENT_TTL_S, CameraEvent, EventBody, EventReceiver, UndeliveredError
from tallycam.media.live_feed import backoff_delays
from tallycam.store.camera_tables import queued_events
from tallycam.store.rows import add_rows
from tallycam.store.site import Site
from tallycam.store.tables import people

MAX_QUEUED = 10_000  # for each receiver; beyond this, the oldest are dropped
_FINAL_DELIVERY_S = 3.0  # the time allowed at shutdown for what is still queued


class Outbox:
    """Sends events to every receiver. With `includes_names`, an event about a person names that person."""

    def __init__(self, site: Site, notify: Callable[[str], None]) -> None:
        self._site, self._notify = site, notify
        self._workers: list[_DeliveryWorker] = []
        self.includes_names = False

    @property
    def has_receivers(self) -> bool:
        return bool(self._workers)

    def set_receivers(self, receivers: Sequence[EventReceiver]) -> None:
        """Replace the receivers. Events queued for a type of receiver wait until there is one of that type again."""
        old_workers = self._workers
        for worker in old_workers:
            worker.stop()
        self._workers = [
            _DeliveryWorker(receiver, self._site, self._add_person, self._notify) for receiver in receivers
        ]

    def send(self, *events: CameraEvent) -> None:
        if not (workers := self._workers):
            return
        with self._site.writing() as db:
            for name in (worker.receiver.name for worker in workers):
                rows = [
                    vars(event) | {"receiver": name} | ({} if self.includes_names else {"person_id": None})
                    for event in events
                ]
                add_rows(db, queued_events, rows)
                newest_first = select(queued_events.c.id).filter_by(receiver=name).order_by(queued_events.c.id.desc())
                db.execute(delete(queued_events).where(queued_events.c.id.in_(newest_first.offset(MAX_QUEUED))))
        for worker in workers:
            worker.has_work.set()

    def send_now(self, event: CameraEvent) -> None:
        """Try once, ahead of the queue. The event is never written to disk, so it cannot be replayed."""
        deadline_s = time.monotonic() + DOOR_EVENT_TTL_S / 2
        for worker in self._workers:
            worker.send_now(event, deadline_s)

    def count_queued(self) -> dict[str, int]:
        with self._site.reading() as db:
            counts = db.execute(select(queued_events.c.receiver, func.count()).group_by(queued_events.c.receiver))
            return {worker.receiver.name: 0 for worker in self._workers} | {row[0]: row[1] for row in counts}

    def _add_person(self, db: Connection, event: CameraEvent) -> EventBody:
        if not self.includes_names or event.person_id is None:
            return event.body
        person = db.execute(select(people.c.code, people.c.name).filter_by(id=event.person_id)).first()
        return event.body | ({"person": {"id": person.code, "name": person.name}} if person else {})


class _DeliveryWorker:
    def __init__(
        self,
        receiver: EventReceiver,
        site: Site,
        add_person: Callable[[Connection, CameraEvent], EventBody],
        notify: Callable[[str], None],
    ) -> None:
        self.receiver, self._site, self._add_person, self._notify = receiver, site, add_person, notify
        self.has_work, self._stopping = threading.Event(), threading.Event()
        self._deadline_s = float("inf")
        self._door_executor = ThreadPoolExecutor(2)
        self._thread = threading.Thread(target=self._run, name=f"deliver {receiver.name}", daemon=True)
        receiver.open()
        self._thread.start()

    def send_now(self, event: CameraEvent, deadline_s: float) -> None:
        def attempt() -> None:
            try:
                with self._site.reading() as db:
                    body = self._add_person(db, event)
                if time.monotonic() > deadline_s:
                    raise UndeliveredError("it expired")
                self.receiver.deliver(event.topic, body)
            except (UndeliveredError, TallycamError) as error:
                self._notify(f"{self.receiver.name}: a door event was dropped: {error}.")

        if not self._stopping.is_set():
            self._door_executor.submit(attempt)

    def stop(self) -> None:
        self._deadline_s = time.monotonic() + _FINAL_DELIVERY_S
        self._stopping.set()
        self.has_work.set()
        self._thread.join(2 * _FINAL_DELIVERY_S)
        self._door_executor.shutdown(wait=False)
        self.receiver.close()

    def _run(self) -> None:
        waits_s, is_failing = backoff_delays(1, 60), False
        while time.monotonic() < self._deadline_s:
            is_last = self._stopping.is_set()
            self.has_work.clear()
            try:
                if not self._deliver_next():
                    if is_last:
                        return
                    if not self._stopping.is_set():
                        self.has_work.wait()
                elif is_failing:
                    self._notify(f"{self.receiver.name}: events go out again.")
                    waits_s, is_failing = backoff_delays(1, 60), False
            except (UndeliveredError, TallycamError) as error:
                if not is_failing:
                    self._notify(f"{self.receiver.name}: events are waiting: {error}.")
                is_failing = True
                if self._stopping.wait(next(waits_s)):
                    return

    def _deliver_next(self) -> bool:
        with self._site.reading() as db:
            row = db.execute(
                select(queued_events).filter_by(receiver=self.receiver.name).order_by(queued_events.c.id).limit(1)
            ).first()
            if row is None:
                return False
            body = self._add_person(db, CameraEvent(row.topic, row.body, row.person_id))
        try:
            self.receiver.deliver(row.topic, body)
        except UndeliveredError as error:
            if not error.is_permanent:
                raise
            self._notify(f"{self.receiver.name}: an event was refused and dropped: {error}.")
        with self._site.writing() as db:
            db.execute(delete(queued_events).filter_by(id=row.id))
        return True
