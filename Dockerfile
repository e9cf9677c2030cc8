FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
# berth-kube-scheduler gets an image of its own, so that nodes need not pull it.
ARG COMMAND=berth
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /berth \
    -ldflags "-s -w -X github.com/berth-scheduler/berth/internal/version.stamped=$VERSION" "./cmd/$COMMAND"

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /berth /berth
COPY LICENSE /LICENSE
USER 65532:65532
# The scheduler, the probe and the pods that hold shared GPUs all run this.
ENTRYPOINT ["/berth"]
