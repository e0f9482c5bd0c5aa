# MODEL_DIR is the absolute path of the folder that was given to `export`.
#
#   MODEL_DIR=$PWD/models/traffic docker compose -f serving/compose.yaml up cpu
#   MODEL_DIR=$PWD/models/traffic docker compose -f serving/compose.yaml up gpu
name: keras-gnl

x-server: &server
  ports:
    - 127.0.0.1:${GRPC_PORT:-8500}:8500
    - 127.0.0.1:${REST_PORT:-8501}:8501
  volumes:
    - type: bind
      source: ${MODEL_DIR:?Set MODEL_DIR to the folder of numbered versions}
      target: /models/gnl
      read_only: true
      bind:
        create_host_path: false
  # The official images have no build for Arm.
  platform: linux/amd64
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  cpu:
    <<: *server
    build:
      context: .

  gpu:
    <<: *server
    profiles: [gpu]
    build:
      context: .
      args:
        IMAGE: tensorflow/serving:2.21.0-gpu
    environment:
      # TensorFloat-32 keeps three digits, too few to match the forecaster.
      NVIDIA_TF32_OVERRIDE: "0"
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
