# TF Serving's official image on saved_models/, with REST and gRPC on loopback only.
# It reads served.config, which has only the models that it can load. `cnnkit export` and
# `cnnkit rollback` keep that up to date. After any other change there, run `cnnkit check`.
services:
  serving:
    image: tensorflow/serving:2.20.0
    platform: linux/amd64
    init: true
    environment:
      TF_CPP_MIN_LOG_LEVEL: "1"
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - ./saved_models:/models:ro
    command:
      - --model_config_file=/models/served.config
      - --model_config_file_poll_wait_seconds=1
      - --allow_version_labels_for_unavailable_models=true
      - --load_retry_interval_micros=1000000
      - --rest_api_timeout_in_ms=600000
      # To merge requests, add these two. One bad file then fails all that it is merged with.
      # - --enable_batching=true
      # - --enable_per_model_batching_parameters=true
