"""MinIO and Azurite on loopback, with clients that fill them."""

import base64
import contextlib
import json
import os

import boto3
import requests
from azure.storage.blob import BlobServiceClient

from harness import TOOLS, free_port, running, until


class Minio:
    def __init__(self, url, key, secret, region):
        self.url, self.key, self.secret = url, key, secret
        self.session = boto3.Session(key, secret, region_name=region)
        self.s3 = self.session.client("s3", endpoint_url=url)
        self.env = {"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}

    def create(self, bucket, files, is_public=False):
        self.s3.create_bucket(Bucket=bucket)
        self.put(bucket, files)
        if is_public:
            resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
            grant = {"Effect": "Allow", "Principal": "*", "Action": ["s3:ListBucket", "s3:GetObject"]}
            policy = {"Version": "2012-10-17", "Statement": [{**grant, "Resource": resources}]}
            self.s3.put_bucket_policy(Bucket=bucket, Policy=json.dumps(policy))

    def put(self, bucket, files):
        for key, content in files.items():
            self.s3.put_object(Bucket=bucket, Key=key, Body=content)

    def temporary_keys(self):
        sts = self.session.client("sts", endpoint_url=self.url)
        return sts.assume_role(RoleArn="arn:aws:iam::123456789012:role/logs", RoleSessionName="tests")["Credentials"]


@contextlib.contextmanager
def minio(directory, key, secret, region=None):
    """With a region, it refuses requests that are signed for another one."""
    address = f"127.0.0.1:{free_port()}"
    env = {
        "HOME": str(directory),
        "MINIO_ROOT_USER": key,
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        **({"MINIO_SITE_REGION": region} if region else {}),
    }
    command = [TOOLS / "conda/bin/minio", "server", "--quiet", "--address", address, directory / "data"]
    with running(command, int(address.split(":")[1]), env=env):
        until(lambda: requests.get(f"http://{address}/minio/health/cluster").ok, "MinIO")
        yield Minio(f"http://{address}", key, secret, region or "us-east-1")


class Azurite:
    account = "sparklogs"
    key = base64.b64encode(b"the account key of these tests").decode()

    def __init__(self, url):
        self.url = url
        credential = {"account_name": self.account, "account_key": self.key}
        self.blobs = BlobServiceClient(f"{url}/{self.account}", credential)
        self.env = {"AZURE_STORAGE_ENDPOINT": f"{url}/{self.account}", "AZURE_STORAGE_ACCOUNT_KEY": self.key}

    def create(self, name, files, is_public=False):
        container = self.blobs.create_container(name, public_access="container" if is_public else None)
        for key, content in files.items():
            container.upload_blob(key, content)


@contextlib.contextmanager
def azurite():
    port = free_port()
    command = [TOOLS / "npm/node_modules/.bin/azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port]
    command += ["--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent"]
    env = {"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": f"{Azurite.account}:{Azurite.key}"}
    with running(command, port, env=env):
        yield Azurite(f"http://127.0.0.1:{port}")
