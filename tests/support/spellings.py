"""A hundred ways in which configuration and code hold a secret. They are model-written, after public code.

`§` stands for a random value, and `¶` for one that may have punctuation too.
"""

import base64
import random
import string
import uuid

_ALNUM = string.ascii_letters + string.digits

SPELLINGS = [
    ("settings.py", 'SECRET_KEY = "¶"'),
    ("app.py", 'os.environ["API_KEY"] = "¶"'),
    ("app.py", 'os.environ.setdefault("DB_PASSWORD", "¶")'),
    ("app.py", 'password = os.getenv("SMTP_PASS", "¶")'),
    ("app.py", "app.config['JWT_SECRET_KEY'] = '¶'"),
    ("app.py", 'conn = psycopg2.connect(host="db", user="app", password="¶")'),
    ("app.py", 'engine = create_engine("mysql+pymysql://app:§@db:3306/shop")'),
    ("app.py", 'requests.get(url, auth=("deploy", "¶"))'),
    ("app.py", 'headers = {"Authorization": "Bearer §"}'),
    ("app.py", 'smtp.login("robot@example.com", "¶")'),
    ("app.py", 'fernet = Fernet(b"§")'),
    ("app.py", 'api_token: Final[str] = "¶"'),
    ("app.py", 'SIGNING_SECRET = (\n    "¶"\n)'),
    ("app.py", 'parser.add_argument("--token", default="§")'),
    ("app.py", 'client = Client("§")  # production API key'),
    ("app.py", 'jwt.encode(claims, "¶", algorithm="HS256")'),
    ("app.js", "const apiKey = `§`;"),
    ("app.js", "const secret = process.env.SESSION_SECRET || '¶';"),
    ("app.js", "app.use(cookieParser('¶'));"),
    ("app.js", "xhr.setRequestHeader('X-Api-Key', '§');"),
    ("app.js", "fetch('https://api.example.com/v1/items?appid=7&access_token=§&page=2')"),
    ("app.js", "transport({ auth: { user: 'mailer', pass: '¶' } })"),
    ("app.js", "const mac = crypto.createHmac('sha256', '¶');"),
    ("app.ts", "private readonly clientSecret: string = '¶';"),
    ("app.js", "new Sequelize('shop', 'root', '¶', { host: 'db' });"),
    ("App.jsx", '<Map accessToken="§" zoom={3} />'),
    ("main.go", 'const dbPass = "¶"'),
    ("main.go", 'db, err := sql.Open("mysql", "app:§@tcp(db:3306)/shop")'),
    ("main.go", 'req.SetBasicAuth("admin", "¶")'),
    ("main.go", 'var jwtKey = []byte("¶")'),
    ("main.go", 'dsn := "host=db user=app password=§ dbname=shop sslmode=disable"'),
    ("Db.java", 'DriverManager.getConnection(url, "root", "¶");'),
    ("Db.java", 'dataSource.setPassword("¶");'),
    ("Db.java", 'props.put("ssl.keystore.password", "¶");'),
    ("Db.java", '@Value("${payments.secret:§}")'),
    ("Api.kt", 'private const val API_KEY: String = "§"'),
    ("Db.cs", 'var creds = new NetworkCredential("svc", "¶");'),
    ("main.rs", 'static TOKEN: &\'static str = "§";'),
    ("wifi.h", '#define WIFI_PSK "¶"'),
    ("main.c", 'static const char passphrase[] = "¶";'),
    ("Api.m", 'NSString *const kAppSecret = @"§";'),
    ("wp-config.php", "define('DB_PASSWORD', '¶');"),
    ("wp-config.php", "define( 'NONCE_SALT',       '¶' );"),
    ("config.php", "$cfg['Servers'][$i]['controlpass'] = '¶';"),
    ("db.php", '$link = mysqli_connect("localhost", "shop", "¶", "shop");'),
    ("database.php", "'password' => env('DB_PASSWORD', '¶'),"),
    ("devise.rb", "config.pepper = '§'"),
    ("mail.rb", ":password             => '¶',"),
    ("prod.exs", 'secret_key_base: "§",'),
    ("config.yml", "password: § # prod"),
    ("config.yml", "client_secret: >-\n  §"),
    ("config.yml", "api_keys:\n  - §"),
    ("compose.yml", "    environment:\n      - MYSQL_ROOT_PASSWORD=§"),
    ("compose.yml", "    command: redis-server --requirepass §"),
    ("compose.yml", "      NEO4J_AUTH: neo4j/§"),
    ("compose.yml", "      RABBITMQ_ERLANG_COOKIE: '§'"),
    ("compose.yml", "      DB_PASS: ${DB_PASS:-§}"),
    ("deploy.yaml", '- name: DB_PASSWORD\n  value: "¶"'),
    ("secret.yaml", "kind: Secret\nmetadata:\n  name: db\nstringData:\n  DB_PWD: §"),
    ("play.yml", "ansible_become_pass: §"),
    ("task.json", '{\n  "name": "API_TOKEN",\n  "value": "§"\n}'),
    ("appsettings.json", '"Default": "Server=db;Database=shop;User Id=sa;Password=§;Encrypt=true"'),
    ("postman.json", '"raw": "{\\"username\\": \\"ann\\", \\"password\\": \\"§\\"}"'),
    ("config.json", '{"auths":{"registry.example.com":{"auth":"§"}}}'),
    ("settings.xml", "<password>§</password>"),
    ("beans.xml", '<property name="password" value="§"/>'),
    ("web.config", '<add key="SmtpPwd" value="§" />'),
    ("Info.plist", "<key>ClientToken</key>\n<string>§</string>"),
    ("strings.xml", '<string name="maps_key" translatable="false">§</string>'),
    ("AndroidManifest.xml", '<meta-data\n    android:name="com.example.API_KEY"\n    android:value="§" />'),
    ("application.properties", "spring.datasource.password=¶"),
    ("application.properties", "url=jdbc:postgresql://db/shop?user=app&password=§&ssl=true"),
    ("application.properties", "db.url=jdbc:oracle:thin:scott/§@db:1521:orcl"),
    ("build.gradle", "storePassword '¶'"),
    ("config.toml", 'admin_token = """§"""'),
    ("app.ini", "smtp_pw = ¶ ; rotate yearly"),
    (".npmrc", "//registry.example.com/:_authToken=§"),
    ("redis.conf", "masterauth §"),
    ("nginx.conf", 'proxy_set_header Authorization "Basic §";'),
    ("wg0.conf", "PresharedKey = §"),
    ("slapd.conf", "rootpw §"),
    ("main.tf", 'variable "db_password" {\n  type    = string\n  default = "§"\n}'),
    ("main.tf", 'master_password = "¶"'),
    ("Dockerfile", "ENV ADMIN_PASSWORD §"),
    ("Dockerfile", "RUN echo 'root:§' | chpasswd"),
    ("Makefile", "DEPLOY_TOKEN ?= §"),
    ("app.service", 'Environment="APP_SECRET=§"'),
    ("run.sh", "PGPASSWORD=§ psql -h db -U app"),
    ("run.sh", "mysqldump -u root -p§ shop > shop.sql"),
    ("run.sh", "sshpass -p '¶' ssh deploy@host"),
    ("run.sh", "curl -u admin:§ https://example.com/api"),
    ("run.sh", "echo § | docker login -u ci --password-stdin"),
    ("run.sh", "redis-cli -h cache -a § ping"),
    ("run.sh", "openssl pkcs12 -export -passout pass:§ -out a.p12"),
    ("run.sh", "git clone https://§@git.example.com/team/app.git"),
    ("setup.ps1", '$secure = ConvertTo-SecureString "§" -AsPlainText -Force'),
    ("setup.bat", "set SA_PASSWORD=§"),
    ("init.sql", "CREATE USER 'app'@'%' IDENTIFIED BY '¶';"),
    ("init.sql", "ALTER ROLE app WITH ENCRYPTED PASSWORD '¶';"),
    ("README.md", "| Staging password | `§` |"),
]
random.Random(22).shuffle(SPELLINGS)


def planted(spelling, seed):
    """The spelling with a random value in it, and that value."""
    rng = random.Random(f"{spelling} {seed}")

    def drawn(alphabet, length):
        return "".join(rng.choices(alphabet, k=length))

    values = [
        drawn(_ALNUM, 16),
        drawn(_ALNUM, 32),
        drawn(string.ascii_lowercase + string.digits, 24),
        rng.randbytes(16).hex(),
        base64.urlsafe_b64encode(rng.randbytes(32)).decode(),
        str(uuid.UUID(bytes=rng.randbytes(16), version=4)),
    ]
    punctuated = [
        drawn(_ALNUM + "!@#$%^&*", 20),
        drawn("abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)", 50),
    ]
    value = rng.choice(values + 2 * punctuated if "¶" in spelling else values)
    return spelling.replace("§", value).replace("¶", value) + "\n", value


def shows(text, value):
    """Whether ten characters in a row of the value can be read."""
    return any(value[start : start + 10] in text for start in range(len(value) - 9))
