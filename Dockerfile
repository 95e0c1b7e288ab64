# Any image whose `python` is 3.11 to 3.13 and has pip and torch 2.11 or later will do.
ARG BASE=pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime
FROM ${BASE}
ARG EXTRAS=joblib,llm,sat

WORKDIR /opt/openlm
COPY pyproject.toml constraints.txt docker/dependencies.py ./
# The image's pip refuses system installs, so this environment sits on top, and shares its torch.
RUN python -m venv --without-pip --system-site-packages /opt/venv \
    && python dependencies.py "${EXTRAS}" > requirements.txt \
    && /opt/venv/bin/python -m pip install --no-cache-dir -r requirements.txt

COPY README.md LICENSE ./
COPY conf conf
COPY data_modules data_modules
COPY openlm openlm
RUN /opt/venv/bin/python -m pip install --no-cache-dir --no-deps .

RUN install -d -o 1000 -g 1000 /app/outputs
USER 1000:1000
# Caches go to the volume too. torch wants a name for the user, who has none in /etc/passwd.
ENV PATH=/opt/venv/bin:${PATH} HOME=/app/outputs/.home USER=openlm PYTHONUNBUFFERED=1
WORKDIR /app
VOLUME /app/outputs

# With no shell in between, `docker stop` reaches Python, which saves a ckpt.
ENTRYPOINT ["openlm", "train"]
