"""The scorers' own settings, which a quantum kernel, its twins and the baselines share."""

from pydantic import BaseModel, ConfigDict, Field


class ScoringSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    nu: float = Field(
        default=0.1, ge=1e-6, lt=1, description="Share of training rows outside the SVM."
    )
    clusters: int = Field(
        default=4, ge=1, strict=True, description="Centres of qkmeans and qkmedians."
    )
    components: int = Field(
        default=10, ge=1, strict=True, description="Components that kpca keeps."
    )
    noise: float = Field(default=0.1, gt=0, description="Noise variance of gp.")
    neighbours: int = Field(default=5, ge=1, strict=True, description="Neighbours of knn.")
