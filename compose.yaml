# TF Serving's official image on saved_models/, with REST and gRPC on loopback only.
services:
  serving:
    image: tensorflow/serving:2.20.0
    init: true
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - ./saved_models:/models:ro
      - ./cnnkit/serving/batching.config:/settings/batching.config:ro
    command:
      - --model_config_file=/models/models.config
      - --model_config_file_poll_wait_seconds=1
      - --allow_version_labels_for_unavailable_models=true
      # To merge requests, add these two. One bad file then fails all that it is merged with.
      # - --enable_batching=true
      # - --batching_parameters_file=/settings/batching.config
