# 3,374 parameters; output shape (None, 8, 3).
description: TSMixer (Chen et al., 2023), which forecasts several series with dense layers alone.

params:
  length: {type: int, default: 32, ge: 2, description: Steps of history}
  channels: {type: int, default: 3, ge: 1, description: Number of series}
  horizon: {type: int, default: 8, ge: 1, description: Steps to forecast}
  depth: {type: int, default: 2, ge: 1, description: Number of mixers}
  hidden: {type: int, default: 16, ge: 1, description: Units that mix the series}
  dropout: {type: float, default: 0.1, ge: 0, lt: 1, description: Rate after each dense layer of a mixer}

inputs:
  history: [=length, =channels]

blocks:
  TimeDense:
    description: A dense layer along time, shared by all the series.
    params:
      steps: int
      activation: {type: str | None, default: null}
    layers:
      - Permute: [2, 1]
      - Dense: {units: =steps, activation: =activation}
      - Permute: [2, 1]

  Mixer:
    description: Mixes steps within each series, then series within each step.
    params: {hidden: int, dropout: float}
    layers:
      - LayerNormalization: {axis: [1, 2]}
      - TimeDense: {steps: "=inputs.shape[1]", activation: relu}
      - Dropout: =dropout
      - op: inputs + _
        as: mixed
      - LayerNormalization: {axis: [1, 2]}
      - Dense: {units: =hidden, activation: relu}
      - Dropout: =dropout
      - Dense: =inputs.shape[-1]
      - Dropout: =dropout
      - op: mixed + _

layers:
  # Each window is standardised, and its forecast is put back on its scale.
  - op: ops.mean(history, axis=1, keepdims=True)
    as: level
  - op: ops.rsqrt(ops.var(history, axis=1, keepdims=True) + 1e-5)
    as: gain
  - op: (history - level) * gain
  - repeat: =depth
    do:
      - Mixer: {hidden: =hidden, dropout: =dropout}
  - TimeDense: =horizon
    name: forecast
  - op: _ / gain + level
