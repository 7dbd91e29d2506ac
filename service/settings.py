"""The service's own settings, from MATCLIP_* environment variables. `Library` reads the rest."""

from typing import Self

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..api import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MATCLIP_", env_ignore_empty=True)

    api_key: SecretStr | None = None
    guard_reads: bool = False
    workers: int = Field(default=1, ge=1)
    # The rest hold for each worker.
    concurrent_fits: int | None = Field(default=None, ge=1)  # by default, its share of the cores
    max_queued: int = Field(default=128, ge=1)  # requests in one lane, running or waiting
    max_queued_mib: int = Field(default=1024, ge=1)  # their bodies
    stall_seconds: float = Field(default=30, gt=0)  # the longest silence within an upload

    @model_validator(mode="after")
    def _guard_needs_key(self) -> Self:
        if self.guard_reads and not self.api_key:
            raise ValueError("MATCLIP_GUARD_READS is set, but MATCLIP_API_KEY is not.")
        return self


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # pydantic's own message would repeat the key.
        fault = error.errors()[0]
        names = [f"MATCLIP_{name}: ".upper() for name in fault["loc"]]
        raise InputError("".join(names) + fault["msg"].removeprefix("Value error, ")) from None
