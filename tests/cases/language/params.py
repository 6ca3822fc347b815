"""Parameters of language."""

import math

from pydantic import BaseModel, ConfigDict, Field


class LanguageParams(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    depth: int = Field(default=2, ge=1)
    size: int | tuple[int, int] = 4
    rates: dict[str, float] = {"drop": 0.25}
    limit: float = math.inf
