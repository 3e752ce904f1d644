FROM python:3.11-slim

WORKDIR /app
COPY constraints.txt .
# torch first: it is most of the image, and this layer then outlives changes to the source.
RUN pip install --no-cache-dir --constraint constraints.txt torch torchvision
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --uid 1000 --create-home fewlabel \
    && install --directory --owner fewlabel /data

USER fewlabel
ENV FEWLABEL_HOME=/data HF_HOME=/data/huggingface
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["fewlabel"]
CMD ["serve", "--host", "0.0.0.0"]
