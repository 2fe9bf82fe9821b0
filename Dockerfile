FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY requirements/base.txt requirements/
RUN python -m venv /opt/waybill \
    && /opt/waybill/bin/pip install --no-cache-dir --require-hashes -r requirements/base.txt
COPY . .
RUN /opt/waybill/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home waybill \
    && install -d -o waybill -m 700 /data /checkpoints
COPY --from=build /opt/waybill /opt/waybill
ENV PATH=/opt/waybill/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    WAYBILL_DATA_DIR=/data \
    AUDIT_CHECKPOINT_DIR=/checkpoints \
    LOG_FORMAT=json \
    PORT=8000
USER waybill
WORKDIR /home/waybill
EXPOSE 8000
CMD ["gunicorn", "--config", "python:config.gunicorn"]
