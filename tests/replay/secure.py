"""A NiFi on loopback with HTTPS, client certificates, a login for tokens, and policies."""

import ssl
import subprocess

import httpx
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from nifiapi_shim.live import Server, workdir
from nifiapi_shim.live.rest import REVISION
from nifiapi_shim.live.tools import find_java

PASSWORD = "of-the-test-server"
# NiFi's own login providers are not in the assembled server.
LOGIN = """
import org.apache.nifi.authentication.*;
import org.apache.nifi.authentication.exception.InvalidLoginCredentialsException;

public class Login implements LoginIdentityProvider {
    public AuthenticationResponse authenticate(LoginCredentials given) {
        if (!given.getPassword().equals("%s")) throw new InvalidLoginCredentialsException("no");
        return new AuthenticationResponse(given.getUsername(), given.getUsername(), 3600000, "t");
    }
    public void initialize(LoginIdentityProviderInitializationContext context) {}
    public void onConfigured(LoginIdentityProviderConfigurationContext context) {}
    public void preDestruction() {}
}
""".replace("%s", PASSWORD)
LOGINS = """<loginIdentityProviders><provider>
<identifier>login</identifier><class>Login</class>
</provider></loginIdentityProviders>"""
AUTHORIZERS = """<authorizers>
<userGroupProvider>
  <identifier>users</identifier><class>org.apache.nifi.authorization.FileUserGroupProvider</class>
  <property name="Users File">flow/users.xml</property>
  <property name="Initial User Identity 1">admin</property>
</userGroupProvider>
<accessPolicyProvider>
  <identifier>policies</identifier>
  <class>org.apache.nifi.authorization.FileAccessPolicyProvider</class>
  <property name="User Group Provider">users</property>
  <property name="Authorizations File">flow/authorizations.xml</property>
  <property name="Initial Admin Identity">admin</property>
</accessPolicyProvider>
<authorizer>
  <identifier>managed</identifier>
  <class>org.apache.nifi.authorization.StandardManagedAuthorizer</class>
  <property name="Access Policy Provider">policies</property>
</authorizer>
</authorizers>"""


class SecureServer(Server):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.authority = trustme.CA()
        self.url = f"https://127.0.0.1:{self.port}"

    def token(self, user):
        login = {"username": user, "password": PASSWORD}
        return self._client().post("access/token", data=login).raise_for_status().text

    def log_in(self, user):
        self.api._client = self._client(Authorization=f"Bearer {self.token(user)}")

    def add_user(self, identity):
        body = {"revision": REVISION, "component": {"identity": identity}}
        return self.api.post("tenants/users", body)["id"]

    def allow(self, action, resource, *users):
        policy = {"action": action, "resource": resource, "users": [{"id": id} for id in users]}
        self.api.post("policies", {"revision": REVISION, "component": policy})

    def _client(self, **headers):
        self.authority.configure_trust(context := ssl.create_default_context())
        url = f"{self.url}/nifi-api"
        return httpx.Client(
            base_url=url, headers=headers, verify=context, trust_env=False, timeout=300
        )

    def _prepare(self, home, python):
        super()._prepare(home, python)
        settings = {
            "nifi.python.command": python,
            "nifi.web.http.host": "",
            "nifi.web.https.host": "127.0.0.1",
            "nifi.web.https.port": self.port,
            "nifi.remote.input.http.enabled": "false",
            "nifi.authorizer.configuration.file": "conf/authorizers.xml",
            "nifi.login.identity.provider.configuration.file": "conf/logins.xml",
            "nifi.security.user.authorizer": "managed",
            "nifi.security.user.login.identity.provider": "login",
        }
        for store in ("keystore", "truststore"):
            settings[f"nifi.security.{store}"] = f"conf/{store}.p12"
            settings[f"nifi.security.{store}Type"] = "PKCS12"
            settings[f"nifi.security.{store}Passwd"] = PASSWORD
        workdir.write_conf(self.work_dir, settings)
        conf = self.work_dir / "conf"  # which is on the class path
        (conf / "authorizers.xml").write_text(AUTHORIZERS)
        (conf / "logins.xml").write_text(LOGINS)
        (conf / "Login.java").write_text(LOGIN)
        (services := conf / "META-INF/services").mkdir(parents=True)
        (services / "org.apache.nifi.authentication.LoginIdentityProvider").write_text("Login")
        javac = find_java().with_name("javac")
        subprocess.run([javac, "-cp", "../lib/*", "Login.java"], cwd=conf, check=True)
        self._write_stores(conf)

    def _write_stores(self, conf):
        own = self.authority.issue_cert("127.0.0.1")
        key = serialization.load_pem_private_key(own.private_key_pem.bytes(), None)
        certificate = x509.load_pem_x509_certificate(own.cert_chain_pems[0].bytes())
        root = x509.load_pem_x509_certificate(self.authority.cert_pem.bytes())
        locked = serialization.BestAvailableEncryption(PASSWORD.encode())
        keystore = pkcs12.serialize_key_and_certificates(b"nifi", key, certificate, [root], locked)
        (conf / "keystore.p12").write_bytes(keystore)
        trusted = [pkcs12.PKCS12Certificate(root, b"authority")]
        (conf / "truststore.p12").write_bytes(pkcs12.serialize_java_truststore(trusted, locked))
