"""The daemon's configuration file."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, ValidationInfo, model_validator

from forewarn.durations import DAY, HOUR, MINUTE, SECOND, format_duration
from forewarn.errors import InputError, listed, quoted
from forewarn.observations.columns import Layout
from forewarn.patterns.model import Model, Target, Wish
from forewarn.schema import Duration, Name, Section, Timezone, load_yaml
from forewarn.sequences.settings import LiveMining


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if re.match(r"\w{2,}:/", str(path)):
        raise InputError("this must be a path on this machine, not an address.")
    return Path(info.context or "") / path.expanduser()


def split_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"\[?([\w.:-]+)\]?:([0-9]{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise InputError("this is not an address such as 127.0.0.1:8470.")
    return found[1], int(found[2])


def _check_address(address: str) -> str:
    split_address(address)
    return address


def _check_topic(topic: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
        raise InputError(f"{quoted(topic)} is not a topic name. Use letters, digits, dots, dashes and underscores.")
    return topic


def _as_list(given: object) -> object:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
Address = Annotated[str, AfterValidator(_check_address)]
Topic = Annotated[str, AfterValidator(_check_topic)]
Brokers = Annotated[tuple[Address, ...], BeforeValidator(_as_list)]


class KafkaInput(Section):
    brokers: Brokers = Field(min_length=1)
    topics: Annotated[tuple[Topic, ...], BeforeValidator(_as_list)] = Field(min_length=1)
    group: Name = "forewarn"
    start: Literal["earliest", "latest"] = "earliest"


class FileInput(Section):
    path: LocalPath
    follow: bool = True


class Input(Section):
    kafka: KafkaInput | None = None
    file: FileInput | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kafka is None) == (self.file is None):
            raise InputError("give either `kafka` or `file`.")
        return self


class Fields(Section):
    time: Name = "time"
    entity: Name | None = None
    event: Name | None = None
    readings: tuple[Name, ...] | None = None


class KafkaOutput(Section):
    topic: Topic
    brokers: Brokers = ()


class Outputs(Section):
    file: LocalPath | None = None
    kafka: KafkaOutput | None = None


class Http(Section):
    enabled: bool = True
    listen: Address = "127.0.0.1:8470"


class History(Section):
    enabled: bool = True
    path: LocalPath | None = None
    keep: Duration = 730 * DAY
    max_size: ByteSize = ByteSize(20 * 10**9)
    look_back: Duration | None = None


class Remine(Section):
    enabled: bool = True
    every: Duration = 6 * HOUR
    approval: bool = False
    timeout: Duration = 30 * MINUTE
    memory: ByteSize = ByteSize(4 * 10**9)


class Config(Section):
    source: Input
    fields: Fields = Fields()
    timezone: Timezone | None = None
    state: LocalPath = Field(Path("forewarn-state"), validate_default=True)
    model: LocalPath | None = None
    targets: tuple[Wish, ...] = ()
    history: History = History()
    remine: Remine = Remine()
    sequences: LiveMining | None = None
    lateness: Duration = 5 * SECOND
    max_ahead: Duration = 5 * MINUTE
    forget: Duration | None = None
    snapshot_every: Duration = 10 * SECOND
    alerts: Outputs = Outputs()
    http: Http = Http()

    @classmethod
    def load(cls, path: Path) -> Self:
        return load_yaml(path, cls)

    @property
    def alert_file(self) -> Path:
        """There always is one: after a crash, it is the record of what was already sent."""
        return self.alerts.file or self.state / "alerts.jsonl"

    @property
    def history_folder(self) -> Path:
        return self.history.path or self.state / "history"

    def wishes(self, model: Model) -> list[Wish]:
        """The targets to learn for: those here or, if there are none and `remine` is given, the model's."""
        if self.targets or "remine" not in self.model_fields_set:
            return list(self.targets)
        return [Wish.parse(target.to_plain()) for target in model.targets]

    @property
    def alert_topic(self) -> KafkaOutput | None:
        if self.alerts.kafka and not self.alerts.kafka.brokers and self.source.kafka:
            return self.alerts.kafka.model_copy(update={"brokers": self.source.kafka.brokers})
        return self.alerts.kafka

    def load_model(self) -> Model:
        """The model file, under this configuration's `targets`, `sequences` and `forget`."""
        changes: dict[str, object] = {} if self.forget is None else {"forget": format_duration(self.forget)}
        model = Model.load(self.model) if self.model else Model()
        if self.sequences:
            changes["sequences"] = self.sequences.to_plain()
        if whole := [wish.to_plain() for wish in self.targets if wish.horizon is not None]:
            changes["targets"] = [
                *{each["event"]: each for each in (*map(Target.to_plain, model.targets), *whole)}.values()
            ]
        return Model.parse(model.to_plain() | changes) if changes else model

    def layout(self, given: Model, running: Model) -> Layout:
        """Only a reading that the `given` model uses can make a record unreadable. The others are for history."""
        fields = self.fields
        if fields.readings is not None and (unlisted := sorted({*given.readings} - {*fields.readings})):
            raise InputError(f"The model uses the readings {listed(unlisted)}, which `fields.readings` leaves out.")
        readings = dict.fromkeys((*running.readings, *((fields.readings or ()) if self.history.enabled else ())))
        return Layout(
            fields.time,
            fields.entity,
            fields.event,
            tuple(readings),
            self.timezone or given.timezone,
            finds_readings=self.history.enabled and fields.readings is None,
            optional=frozenset(readings.keys() - given.readings),
            forgives=True,
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "remine" in self.model_fields_set and self.remine.enabled and not self.history.enabled:
            raise InputError("`remine` learns from `history`, which is not enabled.")
        for wish in self.targets:
            if wish.horizon is not None:
                wish.with_horizon(wish.horizon)
        source, topic = self.source, self.alert_topic
        if topic and not topic.brokers:
            raise InputError("`alerts.kafka` needs `brokers`, because the source is not Kafka.")
        same_topic = (
            topic and source.kafka and topic.topic in source.kafka.topics and topic.brokers == source.kafka.brokers
        )
        if same_topic or (source.file and source.file.path.resolve() == self.alert_file.resolve()):
            raise InputError("alerts would be written to the source, and read again.")
        return self
