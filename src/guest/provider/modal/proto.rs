//! The part of Modal's gRPC API that we use, declared by hand instead of generated from `.proto`
//! files. All names are Modal's own. Fields that we neither send nor read are left out.
//!
//! `tests/e2e/providers/descriptors.py` parses this file, and compares every call, field and value
//! with the descriptors in Modal's Python package, so the layout of the macro calls must stay as it
//! is. Members of a `oneof` are declared as optional fields, which is the same on the wire.

/// One method of the gRPC API. Each method is a unit struct that implements this trait.
pub trait Rpc: Copy + Send + Sync + 'static {
    type Request: prost::Message + Clone + Default + 'static;
    type Reply: prost::Message + Default + 'static;
    /// The HTTP/2 path of the method, in the form `/service/method`.
    const PATH: &'static str;
}

/// Declares the methods of a service, each as `Method(Request) -> Reply;`. `[stream]` marks a
/// method that streams its replies, and is read only by the comparison with Modal's descriptors.
macro_rules! service {
    ($service:literal $($name:ident($request:ident) -> $([$stream:ident])? $reply:ident;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Rpc for $name {
            type Request = $request;
            type Reply = $reply;
            const PATH: &'static str = concat!("/", $service, "/", stringify!($name));
        }
    )*};
}

/// Declares protobuf messages. Each field is written as its number, its name, its Rust type, and in
/// brackets its protobuf type as `prost` spells it.
macro_rules! messages {
    ($($name:ident { $($tag:tt $field:ident: $type:ty = [$($kind:tt)*];)* })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($($kind)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

/// Declares protobuf enums. A message stores the value of one as an `i32`.
macro_rules! enumerations {
    ($($name:ident { $($variant:ident = $value:tt,)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
        #[repr(i32)]
        pub enum $name {
            $($variant = $value,)*
        }
    )*};
}

// The control plane: the main API, which manages apps, images, secrets and sandboxes.
service! { "modal.client.ModalClient"
    AppGetOrCreate(AppGetOrCreateRequest) -> AppGetOrCreateResponse;
    AuthTokenGet(AuthTokenGetRequest) -> AuthTokenGetResponse;
    BlobCreate(BlobCreateRequest) -> BlobCreateResponse;
    ClientHello(Empty) -> ClientHelloResponse;
    EnvironmentGetOrCreate(EnvironmentGetOrCreateRequest) -> EnvironmentGetOrCreateResponse;
    ImageGetOrCreate(ImageGetOrCreateRequest) -> ImageGetOrCreateResponse;
    ImageJoinStreaming(ImageJoinStreamingRequest) -> [stream] ImageJoinStreamingResponse;
    MountBatchedCheckExistence(MountBatchedCheckExistenceRequest) -> MountBatchedCheckExistenceResponse;
    MountGetOrCreate(MountGetOrCreateRequest) -> MountGetOrCreateResponse;
    MountPutFile(MountPutFileRequest) -> MountPutFileResponse;
    SandboxCreateV2(SandboxCreateV2Request) -> SandboxCreateV2Response;
    SandboxGetCommandRouterAccess(SandboxGetCommandRouterAccessRequest) -> SandboxGetCommandRouterAccessResponse;
    SandboxGetTaskIdV2(SandboxGetTaskIdRequest) -> SandboxGetTaskIdResponse;
    SandboxListPage(SandboxListPageRequest) -> SandboxListPageResponse;
    SandboxTagsSetV2(SandboxTagsSetRequest) -> Empty;
    SandboxTerminateV2(SandboxTerminateRequest) -> SandboxTerminateResponse;
    SandboxWaitV2(SandboxWaitRequest) -> SandboxWaitResponse;
    SecretGetOrCreate(SecretGetOrCreateRequest) -> SecretGetOrCreateResponse;
}

// The command router, which runs commands in a sandbox and carries their input and output.
service! { "modal.task_command_router.TaskCommandRouter"
    TaskExecStart(TaskExecStartRequest) -> TaskExecStartResponse;
    TaskExecStdinWrite(TaskExecStdinWriteRequest) -> TaskExecStdinWriteResponse;
    TaskExecStdioRead(TaskExecStdioReadRequest) -> [stream] TaskExecStdioReadResponse;
    TaskExecWait(TaskExecWaitRequest) -> TaskExecWaitResponse;
}

enumerations! {
    DeploymentNamespace { Unspecified = 0, Workspace = 1, }
    GenericStatus {
        Unspecified = 0, Success = 1, Failure = 2, Terminated = 3, Timeout = 4, InitFailure = 5, InternalFailure = 6,
        IdleTimeout = 7, MemoryManagerEviction = 8, MemoryThrashingEviction = 9, KernelOomKill = 10,
    }
    NetworkAccessType { Unspecified = 0, Open = 1, Blocked = 2, Allowlist = 3, }
    ObjectCreationType { Unspecified = 0, CreateIfMissing = 1, AnonymousOwnedByApp = 4, }
    TaskExecStderrConfig { Devnull = 0, Pipe = 1, }
    TaskExecStdioFileDescriptor { Stdout = 0, Stderr = 1, }
    TaskExecStdoutConfig { Devnull = 0, Pipe = 1, }
}

messages! {
    // Messages that any call may use. `RPCStatus` is the detail of an error, and includes an
    // `RPCRetryPolicy` when the call was throttled. `GenericResult` says how a build or task ended.
    Empty {}
    Any { 1 type_url: String = [string]; 2 value: Vec<u8> = [bytes]; }
    RPCStatus { 1 code: i32 = [int32]; 2 message: String = [string]; 3 details: Vec<Any> = [message, repeated]; }
    RPCRetryPolicy { 1 retry_after_secs: f32 = [float]; }
    GenericResult {
        1 status: i32 = [enumeration = "GenericStatus"];
        2 exception: String = [string];
        3 exitcode: i32 = [int32];
    }

    // Signing in, and finding the app, the environment and the secrets in the user's workspace.
    ClientHelloResponse { 4 server_warnings: Vec<Warning> = [message, repeated]; }
    Warning { 2 message: String = [string]; }
    AuthTokenGetRequest {}
    AuthTokenGetResponse { 1 token: String = [string]; }
    AppGetOrCreateRequest {
        1 app_name: String = [string];
        2 environment_name: String = [string];
        3 object_creation_type: i32 = [enumeration = "ObjectCreationType"];
    }
    AppGetOrCreateResponse { 1 app_id: String = [string]; }
    EnvironmentGetOrCreateRequest { 1 deployment_name: String = [string]; }
    EnvironmentGetOrCreateResponse {
        1 environment_id: String = [string];
        2 metadata: Option<EnvironmentMetadata> = [message, optional];
    }
    EnvironmentMetadata { 2 settings: Option<EnvironmentSettings> = [message, optional]; }
    EnvironmentSettings { 1 image_builder_version: String = [string]; }
    SecretGetOrCreateRequest {
        1 deployment_name: String = [string];
        3 environment_name: String = [string];
        7 required_keys: Vec<String> = [string, repeated];
    }
    SecretGetOrCreateResponse { 1 secret_id: String = [string]; }
    SecretSource { 1 secret_id: Option<String> = [string, optional]; }

    // Building images. `ImageJoinStreaming` follows the log of a build that is running.
    ImageGetOrCreateRequest {
        2 image: Option<Image> = [message, optional];
        4 app_id: String = [string];
        7 force_build: bool = [bool];
        8 namespace: i32 = [enumeration = "DeploymentNamespace"];
        9 builder_version: String = [string];
    }
    Image {
        5 base_images: Vec<BaseImage> = [message, repeated];
        6 dockerfile_commands: Vec<String> = [string, repeated];
        15 context_mount_id: String = [string];
    }
    BaseImage { 1 image_id: String = [string]; 2 docker_tag: String = [string]; }
    ImageGetOrCreateResponse { 1 image_id: String = [string]; 2 result: Option<GenericResult> = [message, optional]; }
    ImageJoinStreamingRequest {
        1 image_id: String = [string];
        2 timeout: f32 = [float];
        3 last_entry_id: String = [string];
    }
    ImageJoinStreamingResponse {
        1 result: Option<GenericResult> = [message, optional];
        2 task_logs: Vec<TaskLogs> = [message, repeated];
        3 entry_id: String = [string];
    }
    TaskLogs { 1 data: String = [string]; }

    // Uploading files. A mount is a set of files that serves as a build context, and a blob is a
    // large file in object storage.
    MountBatchedCheckExistenceRequest { 1 sha256_hex_hashes: Vec<String> = [string, repeated]; }
    MountBatchedCheckExistenceResponse { 1 missing_sha256_hex_hashes: Vec<String> = [string, repeated]; }
    MountPutFileRequest {
        2 sha256_hex: String = [string];
        3 data: Option<Vec<u8>> = [bytes, optional];
        5 data_blob_id: Option<String> = [string, optional];
    }
    MountPutFileResponse { 2 exists: bool = [bool]; }
    MountGetOrCreateRequest {
        4 object_creation_type: i32 = [enumeration = "ObjectCreationType"];
        5 files: Vec<MountFile> = [message, repeated];
        6 app_id: String = [string];
    }
    MountFile {
        1 filename: String = [string];
        3 sha256_hex: String = [string];
        5 mode: Option<u32> = [uint32, optional];
    }
    MountGetOrCreateResponse { 1 mount_id: String = [string]; }
    BlobCreateRequest {
        1 content_md5: String = [string];
        2 content_sha256_base64: String = [string];
        3 content_length: i64 = [int64];
    }
    BlobCreateResponse {
        4 blob_ids: Vec<String> = [string, repeated];
        5 upload_urls: Option<UploadUrlList> = [message, optional];
        6 multiparts: Option<MultiPartUploadList> = [message, optional];
    }
    UploadUrlList { 1 items: Vec<String> = [string, repeated]; }
    MultiPartUploadList { 1 items: Vec<MultiPartUpload> = [message, repeated]; }
    MultiPartUpload {
        1 part_length: i64 = [int64];
        2 upload_urls: Vec<String> = [string, repeated];
        3 completion_url: String = [string];
    }

    // Creating, listing and ending sandboxes. A task is the container that a sandbox runs in.
    SandboxCreateV2Request {
        1 app_id: String = [string];
        2 definition: Option<Sandbox> = [message, optional];
        4 tags: Vec<SandboxTag> = [message, repeated];
        6 secret_sources: Vec<SecretSource> = [message, repeated];
    }
    Sandbox {
        1 entrypoint_args: Vec<String> = [string, repeated];
        3 image_id: String = [string];
        4 secret_ids: Vec<String> = [string, repeated];
        5 resources: Option<Resources> = [message, optional];
        7 timeout_secs: u32 = [uint32];
        22 network_access: Option<NetworkAccess> = [message, optional];
        28 runtime: Option<String> = [string, optional];
        44 outbound_policy: Option<OutboundPolicy> = [message, optional];
    }
    Resources {
        2 memory_mb: u32 = [uint32];
        3 milli_cpu: u32 = [uint32];
        5 memory_mb_max: u32 = [uint32];
        7 milli_cpu_max: u32 = [uint32];
    }
    NetworkAccess {
        1 network_access_type: i32 = [enumeration = "NetworkAccessType"];
    }
    OutboundPolicy { 2 routes: Vec<Route> = [message, repeated]; }
    Route {
        2 tls: Option<TLSRoute> = [message, optional];
        4 any: Option<AnyRoute> = [message, optional];
    }
    TLSRoute { 3 domains: Vec<String> = [string, repeated]; }
    AnyRoute { 20 redirect: Option<Redirect> = [message, optional]; }
    Redirect { 1 block: Option<Block> = [message, optional]; }
    Block {}
    SandboxTag { 1 tag_name: String = [string]; 2 tag_value: String = [string]; }
    SandboxCreateV2Response {
        1 sandbox_id: String = [string];
        3 task_id: String = [string];
        5 command_router_access: Option<CommandRouterAccess> = [message, optional];
        6 sandbox_token: String = [string];
    }
    CommandRouterAccess { 1 jwt: String = [string]; 2 url: String = [string]; }
    SandboxGetTaskIdRequest { 1 sandbox_id: String = [string]; }
    SandboxGetTaskIdResponse {
        1 task_id: Option<String> = [string, optional];
        2 task_result: Option<GenericResult> = [message, optional];
    }
    SandboxGetCommandRouterAccessRequest {
        1 sandbox_id: Option<String> = [string, optional];
        2 task_id: Option<String> = [string, optional];
    }
    SandboxGetCommandRouterAccessResponse { 1 jwt: String = [string]; 2 url: String = [string]; }
    SandboxWaitRequest { 1 sandbox_id: String = [string]; 2 timeout: f32 = [float]; }
    SandboxWaitResponse { 1 result: Option<GenericResult> = [message, optional]; }
    SandboxTerminateRequest { 1 sandbox_id: String = [string]; }
    SandboxTerminateResponse {}
    SandboxTagsSetRequest { 2 sandbox_id: String = [string]; 3 tags: Vec<SandboxTag> = [message, repeated]; }
    SandboxListPageRequest {
        1 app_id: String = [string];
        2 tags: Vec<SandboxTag> = [message, repeated];
        4 page_token: String = [string];
    }
    SandboxListPageResponse {
        1 sandboxes: Vec<SandboxEntry> = [message, repeated];
        2 next_page_token: String = [string];
    }
    SandboxEntry { 1 sandbox: Option<SandboxInfo> = [message, optional]; }
    SandboxInfo {
        1 id: String = [string];
        4 task_info: Option<TaskInfo> = [message, optional];
        6 tags: Vec<SandboxTag> = [message, repeated];
    }
    TaskInfo { 4 result: Option<GenericResult> = [message, optional]; }

    // Running a command, called an exec, in a task. Offsets count bytes from a stream's start.
    TaskExecStartRequest {
        1 task_id: String = [string];
        2 exec_id: String = [string];
        3 command_args: Vec<String> = [string, repeated];
        4 stdout_config: i32 = [enumeration = "TaskExecStdoutConfig"];
        5 stderr_config: i32 = [enumeration = "TaskExecStderrConfig"];
        13 secret_sources: Vec<SecretSource> = [message, repeated];
    }
    TaskExecStartResponse {}
    TaskExecStdinWriteRequest {
        1 task_id: String = [string];
        2 exec_id: String = [string];
        3 offset: u64 = [uint64];
        4 data: Vec<u8> = [bytes];
        5 eof: bool = [bool];
    }
    TaskExecStdinWriteResponse {}
    TaskExecStdioReadRequest {
        1 task_id: String = [string];
        2 exec_id: String = [string];
        3 offset: u64 = [uint64];
        4 file_descriptor: i32 = [enumeration = "TaskExecStdioFileDescriptor"];
    }
    TaskExecStdioReadResponse { 1 data: Vec<u8> = [bytes]; }
    TaskExecWaitRequest { 1 task_id: String = [string]; 2 exec_id: String = [string]; }
    TaskExecWaitResponse { 1 code: Option<i32> = [int32, optional]; 2 signal: Option<i32> = [int32, optional]; }
}
