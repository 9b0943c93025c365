# The base image must have Python 3.11 or later as `python`, with pip and venv. No compiler is needed.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY controller controller
COPY models models
COPY spark_kueue spark_kueue
# pip also compiles the bytecode, because Python cannot save it later on a read-only file system.
RUN python -m venv --without-pip /opt/spark-kueue \
 && python -m pip --python /opt/spark-kueue/bin/python install --no-cache-dir --constraint constraints.txt .

FROM ${BASE_IMAGE}
COPY --from=build /opt/spark-kueue /opt/spark-kueue
ENV PATH=/opt/spark-kueue/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
# The user is a number, because the kubelet cannot check runAsNonRoot against a name. Any other user works too.
USER 185:185
EXPOSE 19090 19091
ENTRYPOINT ["spark-kueue"]
CMD ["run"]
