"""What a variant changes, as the form, the command and the API give it. It needs no Django."""

from typing import Annotated, Literal

from pydantic import Field

from evalsite.core.frozen_models import FrozenModel, OptionalName, Text, Whole

FEWEST_VARIANTS, MOST_VARIANTS = 2, 8
SERVER_PROVIDER = "server"


class VariantSpec(FrozenModel):
    """What differs from the draft. A variant that gives nothing is the draft."""

    name: OptionalName = Field("", description="By default, what it changes.")
    model: OptionalName = ""
    provider: OptionalName = Field("", description="The name of one of the workspace's, or `server` for the server's.")
    effort: Literal["default", "none", "minimal", "low", "medium", "high"] | None = Field(
        None, description="The reasoning effort. `default` is the model's own."
    )
    instructions: Text | None = Field(None, description="They replace the flow's.")
    snapshot: Annotated[Whole, Field(ge=1, le=10**9)] | Literal["published"] | None = Field(
        None, description="Its number. The other changes are made to it, and not to the draft."
    )
    endpoint: OptionalName = Field("", description="Of an external flow.")
