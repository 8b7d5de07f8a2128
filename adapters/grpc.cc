// Carries requests between processes, with gRPC.

#include <grpcpp/grpcpp.h>
#include <openssl/crypto.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "adapters/adapters.h"
#include "network.grpc.pb.h"

namespace temper {
namespace {

constexpr const char* kSecretKey = "temper-secret-bin";
constexpr size_t kPieceBytes = size_t{1} << 20;
// The first piece may list a million rows.
constexpr int kMaxMessageBytes = 64 << 20;

template <typename Stream>
void WritePieces(wire::Piece piece, const Headers& headers, std::string_view body, Stream& stream) {
  piece.mutable_headers()->insert(headers.begin(), headers.end());
  for (size_t offset = 0; offset == 0 || offset < body.size(); offset += kPieceBytes) {
    piece.set_body(body.substr(offset, kPieceBytes));
    if (!stream.Write(piece)) return;
    piece.Clear();
  }
}

// Returns the first host name among the certificate's alternative names, or "".
std::string HostNameIn(const std::string& pem) {
  const std::unique_ptr<BIO, int (*)(BIO*)> text(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  if (certificate == nullptr) return "";
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate.get(), NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const void* const name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type);
    if (type == GEN_DNS)
      return reinterpret_cast<const char*>(
          ASN1_STRING_get0_data(static_cast<const ASN1_STRING*>(name)));
  }
  return "";
}

class GrpcListener final : public Listener, private wire::Network::Service {
 public:
  GrpcListener(temper::Service& service, std::string secret)
      : service_(service), secret_(std::move(secret)) {}
  GrpcListener(const GrpcListener&) = delete;
  GrpcListener& operator=(const GrpcListener&) = delete;
  ~GrpcListener() override {
    if (server_ != nullptr) server_->Shutdown(absl::ToChronoTime(absl::Now() + absl::Seconds(1)));
  }

  absl::Status Start(const Endpoint& endpoint, const Credentials& credentials) {
    grpc::SslServerCredentialsOptions tls;
    tls.pem_key_cert_pairs = {{credentials.private_key, credentials.certificate}};
    const bool has_tls = !credentials.certificate.empty();
    // The default would let two servers share a port unnoticed.
    server_ = grpc::ServerBuilder()
                  .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
                  .AddListeningPort(
                      endpoint.ToString(),
                      has_tls ? grpc::SslServerCredentials(tls) : grpc::InsecureServerCredentials(),
                      &port_)
                  .RegisterService(this)
                  .BuildAndStart();
    if (server_ != nullptr) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("cannot listen on ", endpoint.ToString(),
                     ": the port is taken, or the address is not this machine's",
                     has_tls ? ", or the key does not fit the certificate" : ""));
  }

  int port() const override { return port_; }

 private:
  bool HasTheSecret(const grpc::ServerContext& context) const {
    const auto given = context.client_metadata().find(kSecretKey);
    return given != context.client_metadata().end() && given->second.size() == secret_.size() &&
           CRYPTO_memcmp(given->second.data(), secret_.data(), secret_.size()) == 0;
  }

  grpc::Status Call(grpc::ServerContext* context,
                    grpc::ServerReaderWriter<wire::Piece, wire::Piece>* stream) override {
    if (!HasTheSecret(*context)) return {grpc::UNAUTHENTICATED, "the server has another secret"};
    wire::Piece piece;
    if (!stream->Read(&piece)) return {grpc::INVALID_ARGUMENT, "the call is empty"};
    const Request request{.path = piece.path(),
                          .headers = {piece.headers().begin(), piece.headers().end()}};
    const uint64_t size = piece.body_bytes();
    const Reply reply =
        service_.Answer(request, [&](absl::FunctionRef<bool(std::string_view)> take) {
          uint64_t received = 0;
          for (bool has_piece = true; has_piece; has_piece = stream->Read(&piece)) {
            received += piece.body().size();
            if (!take(piece.body())) return false;
          }
          return received == size;
        });
    piece.Clear();
    piece.set_status(reply.status);
    WritePieces(std::move(piece), reply.headers, reply.body, *stream);
    return grpc::Status::OK;
  }

  temper::Service& service_;
  const std::string secret_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

class GrpcChannel final : public Channel {
 public:
  GrpcChannel(const Endpoint& endpoint, const Credentials& credentials)
      : secret_(credentials.secret) {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
    // The peers are on one network, and a server that returns should be found within a second.
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
    // Nobody knows beforehand which node a scheduler will choose. So the server must have the name
    // of the certificate that its clients were given, wherever it runs.
    if (const std::string name = HostNameIn(credentials.certificate); !name.empty())
      arguments.SetSslTargetNameOverride(name);
    stub_ = wire::Network::NewStub(grpc::CreateCustomChannel(
        "dns:///" + endpoint.ToString(),
        credentials.certificate.empty()
            ? grpc::InsecureChannelCredentials()
            : grpc::SslCredentials({.pem_root_certs = credentials.certificate}),
        arguments));
  }

  absl::StatusOr<Reply> Call(const Request& request, std::string_view body,
                             absl::Duration timeout) override {
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
    context.AddMetadata(kSecretKey, secret_);
    const auto stream = stub_->Call(&context);
    wire::Piece piece;
    piece.set_path(request.path);
    piece.set_body_bytes(body.size());
    WritePieces(std::move(piece), request.headers, body, *stream);
    stream->WritesDone();
    Reply reply;
    for (wire::Piece answer; stream->Read(&answer); reply.body += answer.body()) {
      if (answer.status() != 0) reply.status = answer.status();
      reply.headers.insert(answer.headers().begin(), answer.headers().end());
    }
    const grpc::Status status = stream->Finish();
    if (status.ok()) return reply;
    if (status.error_code() == grpc::UNAUTHENTICATED)
      return absl::InvalidArgumentError(status.error_message());
    // A server that ends in mid-call gives one of several codes.
    return status.error_code() == grpc::DEADLINE_EXCEEDED
               ? absl::DeadlineExceededError(status.error_message())
               : absl::UnavailableError(status.error_message());
  }

 private:
  const std::string secret_;
  std::unique_ptr<wire::Network::Stub> stub_;
};

class Grpc final : public GrpcAdapter {
  absl::StatusOr<std::unique_ptr<Listener>> Listen(const Endpoint& endpoint,
                                                   const Credentials& credentials,
                                                   Service& service) const override {
    auto listener = std::make_unique<GrpcListener>(service, credentials.secret);
    if (absl::Status started = listener->Start(endpoint, credentials); !started.ok())
      return started;
    return listener;
  }

  std::unique_ptr<Channel> Connect(const Endpoint& endpoint,
                                   const Credentials& credentials) const override {
    return std::make_unique<GrpcChannel>(endpoint, credentials);
  }
};

}  // namespace

extern "C" [[gnu::visibility("default")]] const GrpcAdapter* TemperAdapter() {
  static const Grpc adapter;
  return &adapter;
}

}  // namespace temper
