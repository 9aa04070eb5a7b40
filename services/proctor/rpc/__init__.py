"""What every service needs to serve and to call over gRPC."""
