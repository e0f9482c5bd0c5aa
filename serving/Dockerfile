# The official image, which is linux/amd64 only, with our settings. For a GPU:
# --build-arg IMAGE=tensorflow/serving:2.21.0-gpu
ARG IMAGE=tensorflow/serving:2.21.0
FROM ${IMAGE}

COPY --chmod=444 models.config batching.config /

USER 65534:65534

# The image's entry point opens 8500 for gRPC and 8501 for REST, and appends
# these. Neither port asks who is calling, so the profiler is off. A batch's
# operations are too small to share among threads; batches run side by side.
CMD ["--model_config_file=/models.config", \
     "--enable_batching=true", \
     "--batching_parameters_file=/batching.config", \
     "--tensorflow_intra_op_parallelism=1", \
     "--tensorflow_inter_op_parallelism=-1", \
     "--enable_profiler=false"]
