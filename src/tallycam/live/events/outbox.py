"""Getting events out: queued on disk and retried in order, except a door's, which go at once or never."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Connection, delete, func, select

from tallycam.errors import TallycamError
from tallycam.live.events.event import DOOR_EVENT_TTL_S, CameraEvent, EventBody, EventReceiver, UndeliveredError
from tallycam.media.live_feed import backoff_delays
from tallycam.store.camera_tables import queued_events as queue
from tallycam.store.rows import add_rows
from tallycam.store.site import Site
from tallycam.store.tables import people

MAX_QUEUED = 10_000  # for each receiver; beyond it the oldest go
_FINAL_DELIVERY_S = 3.0  # for what is still queued at the end


class Outbox:
    """With `names`, an event about a person says who it is."""

    def __init__(self, site: Site, notify: Callable[[str], None]) -> None:
        self._site, self._tell = site, notify
        self._couriers: list[_DeliveryWorker] = []
        self.includes_names = False

    @property
    def has_receivers(self) -> bool:
        return bool(self._couriers)

    def set_receivers(self, receivers: Sequence[EventReceiver]) -> None:
        """In place of the earlier ones. What is queued for a kind of receiver waits until there is one again."""
        before = self._couriers
        for courier in before:
            courier.stop()
        self._couriers = [_DeliveryWorker(receiver, self._site, self._add_person, self._tell) for receiver in receivers]

    def send(self, *events: CameraEvent) -> None:
        if not (couriers := self._couriers):
            return
        with self._site.writing() as db:
            for name in (courier.receiver.name for courier in couriers):
                rows = [
                    vars(event) | {"receiver": name} | ({} if self.includes_names else {"person_id": None})
                    for event in events
                ]
                add_rows(db, queue, rows)
                newest_first = select(queue.c.id).filter_by(receiver=name).order_by(queue.c.id.desc())
                db.execute(delete(queue).where(queue.c.id.in_(newest_first.offset(MAX_QUEUED))))
        for courier in couriers:
            courier.work.set()

    def send_now(self, event: CameraEvent) -> None:
        """One attempt, ahead of the queue. It touches no disk, so nothing can replay it."""
        deadline_s = time.monotonic() + DOOR_EVENT_TTL_S / 2
        for courier in self._couriers:
            courier.send_now(event, deadline_s)

    def count_queued(self) -> dict[str, int]:
        with self._site.reading() as db:
            counts = db.execute(select(queue.c.receiver, func.count()).group_by(queue.c.receiver))
            return {courier.receiver.name: 0 for courier in self._couriers} | {row[0]: row[1] for row in counts}

    def _add_person(self, db: Connection, event: CameraEvent) -> EventBody:
        if not self.includes_names or event.person_id is None:
            return event.body
        who = db.execute(select(people.c.code, people.c.name).filter_by(id=event.person_id)).first()
        return event.body | ({"person": {"id": who.code, "name": who.name}} if who else {})


class _DeliveryWorker:
    def __init__(
        self,
        receiver: EventReceiver,
        site: Site,
        named: Callable[[Connection, CameraEvent], EventBody],
        tell: Callable[[str], None],
    ) -> None:
        self.receiver, self._site, self._named, self._tell = receiver, site, named, tell
        self.work, self._stopping = threading.Event(), threading.Event()
        self._last_call_s = float("inf")
        self._express = ThreadPoolExecutor(2)
        self._thread = threading.Thread(target=self._run, name=f"deliver {receiver.name}", daemon=True)
        receiver.open()
        self._thread.start()

    def send_now(self, event: CameraEvent, deadline_s: float) -> None:
        def attempt() -> None:
            try:
                with self._site.reading() as db:
                    body = self._named(db, event)
                if time.monotonic() > deadline_s:
                    raise UndeliveredError("it expired")
                self.receiver.deliver(event.topic, body)
            except (UndeliveredError, TallycamError) as error:
                self._tell(f"{self.receiver.name}: a door event was dropped: {error}.")

        if not self._stopping.is_set():
            self._express.submit(attempt)

    def stop(self) -> None:
        self._last_call_s = time.monotonic() + _FINAL_DELIVERY_S
        self._stopping.set()
        self.work.set()
        self._thread.join(2 * _FINAL_DELIVERY_S)
        self._express.shutdown(wait=False)
        self.receiver.close()

    def _run(self) -> None:
        waits_s, failing = backoff_delays(1, 60), False
        while time.monotonic() < self._last_call_s:
            is_last = self._stopping.is_set()
            self.work.clear()
            try:
                if not self._deliver_next():
                    if is_last:
                        return
                    if not self._stopping.is_set():
                        self.work.wait()
                elif failing:
                    self._tell(f"{self.receiver.name}: events go out again.")
                    waits_s, failing = backoff_delays(1, 60), False
            except (UndeliveredError, TallycamError) as error:
                if not failing:
                    self._tell(f"{self.receiver.name}: events are waiting: {error}.")
                failing = True
                if self._stopping.wait(next(waits_s)):
                    return

    def _deliver_next(self) -> bool:
        with self._site.reading() as db:
            row = db.execute(select(queue).filter_by(receiver=self.receiver.name).order_by(queue.c.id).limit(1)).first()
            if row is None:
                return False
            body = self._named(db, CameraEvent(row.topic, row.body, row.person_id))
        try:
            self.receiver.deliver(row.topic, body)
        except UndeliveredError as error:
            if not error.is_permanent:
                raise
            self._tell(f"{self.receiver.name}: an event was refused and dropped: {error}.")
        with self._site.writing() as db:
            db.execute(delete(queue).filter_by(id=row.id))
        return True
