"""A client for Hyperstack's API. Only a call that is safe to repeat is repeated."""

import time
from decimal import Decimal
from itertools import count
from typing import Any, TypeVar

import requests
from pydantic import BaseModel, SecretStr, TypeAdapter, ValidationError

from qad_core.base.errors import QadError
from qad_core.base.web import user_agent
from qad_infra.settings import MachineSettings, settings_file

T = TypeVar("T")

RETRY_SECONDS = (0.25, 0.5, 1, 2, 4, 8)
_MACHINES = "/core/virtual-machines"
_PAGE_SIZE = 100


class ProviderError(QadError):
    """A call failed. `status` is None if no sound reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def refused(self) -> bool:
        """Whether the provider is known not to have carried out the call."""
        return self.status is not None and 400 <= self.status < 500 and self.status != 408


class _Link(BaseModel):
    flavor_id: int | None = None
    flavor_name: str | None = None
    image_id: int | None = None
    image_name: str | None = None


class _Restrictions(BaseModel):
    has_flavor_restrictions: bool | None = None
    has_image_restrictions: bool | None = None
    compatible_flavors: list[_Link] | None = None
    compatible_images: list[_Link] | None = None


class Image(BaseModel):
    id: int
    name: str
    is_public: bool | None = None
    flavor_restrictions: _Restrictions | None = None


class Flavor(BaseModel):
    id: int | None = None
    name: str
    gpu: str | None = None
    gpu_count: int = 0
    cpu: Decimal = Decimal(0)
    ram: Decimal = Decimal(0)
    disk: Decimal = Decimal(0)
    stock_available: bool | None = None
    image_restrictions: _Restrictions | None = None

    def may_boot(self, image: Image) -> bool:
        """Either side may list the only partners that it works with, by id or by name."""
        of_image = image.flavor_restrictions or _Restrictions()
        of_flavor = self.image_restrictions or _Restrictions()
        flavors = {
            x for f in of_image.compatible_flavors or () for x in (f.flavor_id, f.flavor_name)
        }
        images = {x for i in of_flavor.compatible_images or () for x in (i.image_id, i.image_name)}
        if of_image.has_flavor_restrictions and flavors.isdisjoint({self.id, self.name} - {None}):
            return False
        return not (of_flavor.has_image_restrictions and images.isdisjoint({image.id, image.name}))


class Instance(BaseModel):
    id: int
    name: str
    status: str | None = None
    floating_ip: str | None = None

    @property
    def has_booted(self) -> bool:
        return self.status == "ACTIVE" and bool(self.floating_ip)


class _ImageGroup(BaseModel):
    images: list[Image]


class _FlavorGroup(BaseModel):
    flavors: list[Flavor]


class _Rate(BaseModel):
    name: str
    value: Decimal | None = None


class _Named(BaseModel):
    name: str


class Hyperstack:
    def __init__(self, url: str, key: SecretStr, timeout: float) -> None:
        self.url, self.key, self.timeout = url, key, timeout

    @classmethod
    def from_settings(cls, settings: MachineSettings) -> "Hyperstack":
        if settings.hyperstack_api_key is None:
            raise QadError(
                f"There is no Hyperstack key. Set QAD_HYPERSTACK_API_KEY in {settings_file()}."
            )
        return cls(
            settings.hyperstack_url, settings.hyperstack_api_key, settings.hyperstack_timeout
        )

    @property
    def headers(self) -> dict[str, str]:
        return user_agent() | {"api_key": self.key.get_secret_value()}

    def url_of(self, instance_id: int) -> str:
        return f"{self.url}{_MACHINES}/{instance_id}"

    def images(self, region: str) -> list[Image]:
        """Return the provider's own images, without those that users made."""
        reply = self._call("GET", "/core/images", params={"region": region})
        groups = _read(list[_ImageGroup], reply, "images")
        return [image for group in groups for image in group.images if image.is_public is not False]

    def flavors(self, region: str) -> dict[str, Flavor]:
        reply = self._call("GET", "/core/flavors", params={"region": region})
        groups = _read(list[_FlavorGroup], reply, "data")
        return {flavor.name: flavor for group in groups for flavor in group.flavors}

    def pricebook(self) -> dict[str, Decimal]:
        """Return US dollars an hour, by the name of a resource."""
        rates = _read(list[_Rate], self._call("GET", "/pricebook"))
        return {rate.name: rate.value for rate in rates if rate.value is not None}

    def ensure_environment(self, name: str, region: str) -> None:
        self._ensure("environments", name, {"region": region})

    def ensure_keypair(self, name: str, environment: str, public_key: str) -> None:
        self._ensure("keypairs", name, {"environment_name": environment, "public_key": public_key})

    def create(self, body: dict[str, Any]) -> Instance:
        """Ask for one machine, once. Unless the error is `refused`, the machine may exist."""
        reply = self._call("POST", _MACHINES, json=body | {"count": 1}, repeatable=False)
        instances = _read(list[Instance], reply, "instances")
        if not instances:
            raise ProviderError("Hyperstack's reply names no machine.")
        return instances[0]

    def search(self, text: str) -> list[Instance]:
        """Return the machines whose name starts with `text`."""
        found: dict[int, Instance] = {}
        for page in count(1):
            query = {"search": text, "page": page, "pageSize": _PAGE_SIZE}
            listed = _read(list[Instance], self._call("GET", _MACHINES, params=query), "instances")
            new = {instance.id: instance for instance in listed if instance.id not in found}
            found |= new
            if not new or len(listed) < _PAGE_SIZE:
                break
        return [i for i in found.values() if i.name.startswith(text) and i.status != "DELETED"]

    def get(self, instance_id: int) -> Instance | None:
        """Return the machine, or None if it is gone."""
        try:
            instance = _read(Instance, self._call("GET", f"{_MACHINES}/{instance_id}"), "instance")
        except ProviderError as error:
            if error.status == 404:
                return None
            raise
        return None if instance.status == "DELETED" else instance

    def delete(self, instance_id: int) -> str:
        """Ask for deletion, and return the provider's reason if it refuses for now, as it does
        while a machine is being built. Only `get` tells when the machine is gone."""
        try:
            self._call("DELETE", f"{_MACHINES}/{instance_id}")
        except ProviderError as error:
            if error.status not in (400, 404, 409):
                raise
            return "" if error.status == 404 else str(error)
        return ""

    def _ensure(self, kind: str, name: str, body: dict[str, str]) -> None:
        def exists() -> bool:
            reply = self._call("GET", f"/core/{kind}", params={"search": name})
            return any(item.name == name for item in _read(list[_Named], reply, kind))

        try:
            if not exists():
                self._call("POST", f"/core/{kind}", json={"name": name} | body)
        except ProviderError:
            if not exists():  # Another request, or a call whose reply was lost, may have made it.
                raise

    def _call(self, method: str, path: str, repeatable: bool = True, **request: Any) -> Any:
        for pause in RETRY_SECONDS:
            try:
                return self._send(method, path, **request)
            except ProviderError as error:
                if error.status != 429 and (error.refused or not repeatable):
                    raise
            time.sleep(pause)
        return self._send(method, path, **request)

    def _send(self, method: str, path: str, **request: Any) -> Any:
        key, call = self.key.get_secret_value(), f"{method} {path}"
        try:
            response = requests.request(
                method,
                self.url + path,
                headers=self.headers,
                timeout=self.timeout,
                allow_redirects=False,  # A redirect would carry the key to another host.
                **request,
            )
        except requests.RequestException as error:
            cause = type(error).__name__
            raise ProviderError(f"Hyperstack did not answer {call} ({cause}).") from None
        try:
            reply = response.json(parse_float=Decimal)
        except ValueError:
            # Not the API's own reply: a proxy's 404 page does not mean that a machine is gone.
            status = 429 if response.status_code == 429 else None
            message = f"Hyperstack answered {call} with {response.status_code} and no JSON."
            raise ProviderError(message, status) from None
        envelope = reply if isinstance(reply, dict) else {}
        if response.status_code >= 300 or envelope.get("status") is False:
            said = str(envelope.get("message", "")).replace(key, "[key]")[:300]
            hint = " Check QAD_HYPERSTACK_API_KEY." if response.status_code == 401 else ""
            message = f"Hyperstack answered {call} with {response.status_code}: {said!r}.{hint}"
            raise ProviderError(message, response.status_code)
        return reply


def _read(shape: type[T], reply: Any, field: str | None = None) -> T:
    try:
        return TypeAdapter(shape).validate_python(reply if field is None else reply[field])
    except (ValidationError, KeyError, TypeError):
        raise ProviderError(f"Hyperstack's {field or 'reply'} is not as documented.") from None
