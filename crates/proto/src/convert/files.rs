//! Files, stored and on their way.

use baton_domain::{Attachment, BlobId, Upload};

use super::{WireError, parse};
use crate::v1 as pb;

impl From<Attachment> for pb::File {
    fn from(Attachment { name, media_type, blob, size, only_shown }: Attachment) -> Self {
        Self { name, media_type, file_id: blob.0.to_string(), size, only_shown }
    }
}

impl TryFrom<pb::File> for Attachment {
    type Error = WireError;

    fn try_from(pb::File { name, media_type, file_id, size, only_shown }: pb::File) -> Result<Self, WireError> {
        Ok(Self { name, media_type, blob: BlobId(parse("file_id", &file_id)?), size, only_shown })
    }
}

impl From<Upload> for pb::Upload {
    fn from(Upload { name, media_type, bytes }: Upload) -> Self {
        Self { name, media_type, content: bytes }
    }
}

impl From<pb::Upload> for Upload {
    fn from(pb::Upload { name, media_type, content }: pb::Upload) -> Self {
        Self { name, media_type, bytes: content }
    }
}
