# `make image` builds this, from the two files that `make image-files` leaves in bin/image.
FROM scratch
COPY ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY kubectl-kcp_metrics /kubectl-kcp_metrics
USER 65532:65532
EXPOSE 9477
ENTRYPOINT ["/kubectl-kcp_metrics"]
