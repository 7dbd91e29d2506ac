"""The service's own settings, from MATCLIP_* environment variables. `Library` reads the rest."""

import os

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MATCLIP_", env_ignore_empty=True)

    # Pattern searches that run at once. Others wait their turn without holding up light requests.
    concurrent_fits: int = Field(default_factory=lambda: os.cpu_count() or 1, ge=1)
