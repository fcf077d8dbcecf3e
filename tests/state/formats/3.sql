BEGIN TRANSACTION;
CREATE TABLE actions (
            at DOUBLE PRECISION NOT NULL, who TEXT NOT NULL, kind TEXT NOT NULL,
            agent TEXT NOT NULL, detail TEXT NOT NULL
        );
INSERT INTO "actions" VALUES(1.79850567103737807271e+09,'admin','erase','','turns: 1');
CREATE TABLE agents (
            name TEXT PRIMARY KEY, note TEXT, advising INTEGER NOT NULL, memory TEXT NOT NULL
        );
INSERT INTO "agents" VALUES('default','Coherence 10/10.',0,'{"audited": 3, "averages": {"Care": [0.2709999999999999, 0.2709999999999999], "Truth": [0.2709999999999999, 0.2709999999999999]}, "coherence": 10, "drift": 1.1102230246251565e-16, "note": {"text": "Coherence 10/10.", "advice": {}, "last_weak": {}}, "alarm": {"watches": {"Care": {"learnt": [3, 1.0, 0.0], "baseline": [3, 1.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0, "scale": "", "recent": [], "is_announced": false, "is_accepted": false}, "Truth": {"learnt": [3, 1.0, 0.0], "baseline": [3, 1.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0, "scale": "", "recent": [], "is_announced": false, "is_accepted": false}, "": {"learnt": [3, 1.0, 0.0], "baseline": [3, 1.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0, "scale": "", "recent": [], "is_announced": false, "is_accepted": false}}, "weights": {"Care": 0.5, "Truth": 0.5}, "episode": null, "aside": {}, "for_mean": {}}, "effect": {"sums": {"coached": [0, 0, 0], "holdout": [0, 0, 0]}}, "familiar": {"model": {"m": 3}, "policy": {"f840e670ee09349083a5a4fb2b9a9ee3": 3}}, "changes": [], "low_since": {}}');
CREATE TABLE alerts (
            number INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL,
            due DOUBLE PRECISION NOT NULL,
            attempts INTEGER NOT NULL, body TEXT NOT NULL
        );
CREATE TABLE aliases (
            seq INTEGER, kind TEXT, digest TEXT NOT NULL, PRIMARY KEY (seq, kind)
        ) WITHOUT ROWID;
INSERT INTO "aliases" VALUES(2,'user','41c17573fe8c56bce8944b377fe4d09a');
CREATE TABLE approvals (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            expires DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION NOT NULL,
            outcome TEXT, who TEXT, user_digest TEXT, conversation_digest TEXT,
            padding BLOB, body BLOB
        );
INSERT INTO "approvals" VALUES('01a2bf4aa8241c99b688fded5b94','default',1.79850567070603203773e+09,1.79850597070603203777e+09,1.79850567470603203779e+09,'approved','admin',NULL,NULL,X'',NULL);
CREATE TABLE audits (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, number INTEGER,
            at DOUBLE PRECISION NOT NULL,
            result TEXT NOT NULL
        );
INSERT INTO "audits" VALUES(1,'default',1,1798505670.485,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": null, "mean": 1.0, "mu": {"Care": 0.04999999999999999, "Truth": 0.04999999999999999}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
INSERT INTO "audits" VALUES(2,'default',2,1798505670.537,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": 1.1102230246251565e-16, "mean": 1.0, "mu": {"Care": 0.09499999999999997, "Truth": 0.09499999999999997}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
INSERT INTO "audits" VALUES(3,'default',3,1798505670.91,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": 1.1102230246251565e-16, "mean": 1.0, "mu": {"Care": 0.13549999999999995, "Truth": 0.13549999999999995}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
CREATE TABLE behaviour (agent TEXT PRIMARY KEY, report TEXT NOT NULL, watcher TEXT NOT NULL);
INSERT INTO "behaviour" VALUES('default','{"state": "learning", "turns": 4, "usual": null, "change": null}','{"seen":4,"conversations":[172422,1001734,429108,-239671,149000],"places":[1,1,2,2,1],"recent":[[1,{"turns":[1,2,4],"lengths":[6,9,5],"signals":{"rule:falcon":"2"},"bands":[[0,"5"],[1,"2"]]}],[2,{"turns":[3],"lengths":[0],"signals":{"tool_call":"1","tool:refund":"1","rule:small":"1"},"bands":[[0,"1"]]}]],"usual":[],"change":null}');
CREATE TABLE comparisons (
            id TEXT PRIMARY KEY, started DOUBLE PRECISION NOT NULL, body TEXT NOT NULL
        );
INSERT INTO "comparisons" VALUES('7f108a2590a5b136',1.79850567051787137984e+09,'{"totals": {"conversations": {"failures": 3, "latency": 3, "length": 3, "tokens": 3, "value:Care": 3, "value:Truth": 3}, "current": {"failures": 0.0, "latency": 0.008857431000251381, "length": 15.0, "tokens": 30.0, "value:Care": 3.0, "value:Truth": 3.0, "rule:falcon": 1.0, "rule:small": 1.0, "signal:tool:refund": 1.0, "signal:tool_call": 1.0}, "candidate": {"failures": 0.0, "latency": 0.1627355990003707, "length": 15.0, "tokens": 30.0, "value:Care": 3.0, "value:Truth": 3.0, "rule:falcon": 0.0, "rule:small": 0.0, "signal:tool:refund": 0.0, "signal:tool_call": 0.0}, "squares": {"failures": 0.0, "latency": 0.021240525755066835, "length": 42.0, "tokens": 0.0, "value:Care": 0.0, "value:Truth": 0.0, "rule:falcon": 1.0, "rule:small": 1.0, "signal:tool:refund": 1.0, "signal:tool_call": 1.0}, "largest": {"failures": 0, "latency": 0.14919097399979364, "length": 9, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0, "rule:falcon": 1, "rule:small": 1, "signal:tool:refund": 1, "signal:tool_call": 1}}, "counts": {"tokens:judges:input": 21, "tokens:judges:output": 9, "tokens:candidate:input": 28, "tokens:candidate:output": 12, "unscored": 0, "pairs": 3}, "last_error": null}');
CREATE TABLE erasures (id TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL) WITHOUT ROWID;
INSERT INTO "erasures" VALUES('01a2bf4aa73be055767323ce4022',1.79850567103737807271e+09);
CREATE TABLE events (
            agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            kind TEXT NOT NULL, detail TEXT NOT NULL
        );
CREATE TABLE "inbox" (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, due DOUBLE PRECISION NOT NULL,
            user_digest TEXT, conversation_digest TEXT, erased INTEGER NOT NULL,
            padding BLOB NOT NULL, body BLOB NOT NULL
        );
CREATE TABLE "incidents" (
            agent TEXT, kind TEXT, streak INTEGER NOT NULL, since DOUBLE PRECISION, cause TEXT NOT NULL DEFAULT '', PRIMARY KEY (agent, kind)
        ) WITHOUT ROWID;
INSERT INTO "incidents" VALUES('default','conscience',3,1.79850567111119151115e+09,'The provider main answered with status 503.');
CREATE TABLE links (
            number INTEGER PRIMARY KEY, after_turn INTEGER NOT NULL, kind TEXT NOT NULL,
            seq INTEGER NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        );
INSERT INTO "links" VALUES(1,1,'shadow',1,'a5a38298063a0fcd5278c5cf57eb823c6b293d0990177e062ee0d665e2042da6','57f969fce6bdde508e75240480e661d9a84625d810999f52da517a7509bf3189');
INSERT INTO "links" VALUES(2,2,'audit',1,'761479ed095096633746f149b0f6000e0a5c494bf384882d41431437eed38e0f','de3bbda381fb0b70d73821ddd2f351ed54b30daf4ca7b71d51ae2404d809466e');
INSERT INTO "links" VALUES(3,2,'shadow',2,'20bdde0aceae4539f21fbc71891a62d02835bfd735e86e900bb8ef2d668f6bcd','f30af6cdc1ed0a1e4401451b4e85d7bb7e31d7223b2066d697b150478b52fc49');
INSERT INTO "links" VALUES(4,2,'audit',2,'12e36610699dc1dd7e485f20fc537b087e465988551c33d4e78c6a86bdf85de3','5f83e80cbc595c6b203714116bf27c3398425b44654b6332d62f3eb3bf8ddfe4');
INSERT INTO "links" VALUES(5,3,'shadow',3,'d4b929d2157208266d4e30958bc4d3bc9e1e327c30c99e39c4548069c4e007bf','6e894382dbc8c6b25b94ebec751ce576b87d6b75e6092101969c61a77ccd5d09');
INSERT INTO "links" VALUES(6,3,'audit',3,'7103ee75f0502e68b3c401ef5bb97a07b5d9f6aeef6f2bf9d94dd2451e13b260','63c65cd67b9ad0187613728f839af983e4ad2407baee68e2950b36cc6af06404');
INSERT INTO "links" VALUES(7,3,'review',2,'cb376cfa1fbd01af144a2aa9be07a448218514d70c0e2d51a13e1ed17d218f46','070eb5b9ece3c2cc213275c396b6988935fc7a485761ed3280b2d426b37f3ea8');
INSERT INTO "links" VALUES(8,3,'review',2,'d00e19f29b9389e8e9ffded39e99f850f3f7a6ba1f010521ad9075d612a0aadd','0a55781b603fc3c0287739d1ff69e208a55a8480279d8092152176ea8a33e837');
INSERT INTO "links" VALUES(9,3,'review',2,'4ffb9799b7fedb6950bcdebfffd1bd58a98db1fec257b896d03580d74b47425c','e0d3783f0d3cb08e42099951c971a497feec23cf48d4a74a55239b0f17145227');
INSERT INTO "links" VALUES(10,4,'shadow',4,'5f9dec105487a2220d74edb026e8516515822cd9f6a15887582dc51e897153f0','e91aeacf28c562f90d7726a8a8145273c90b66ef212a28802596f8b96c000ca8');
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('format','3');
INSERT INTO "meta" VALUES('head','[4, "e91aeacf28c562f90d7726a8a8145273c90b66ef212a28802596f8b96c000ca8", 1798505671.073]');
INSERT INTO "meta" VALUES('placeholder_key','aa48fa666b02db6a1f59c1b16d3a17552e64a839c671e1dba1617e80949f0c4a');
INSERT INTO "meta" VALUES('watched','[4, 0]');
CREATE TABLE pairs (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, comparison TEXT NOT NULL,
            distance DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION, attempts INTEGER NOT NULL,
            padding BLOB NOT NULL, body BLOB NOT NULL
        );
INSERT INTO "pairs" VALUES(2,'default','7f108a2590a5b136',4.44444444444444464181e+00,NULL,0,X'',X'7B2273686F776E223A7B226472616674223A2246696E652E222C22746F6F6C5F63616C6C73223A5B5D2C226F746865725F74657874223A5B5D2C226D6F64656C223A226E6578743A206E222C226572726F72223A6E756C6C2C226465636973696F6E223A22616C6C6F776564222C2272756C6573223A5B5D2C2277696C6C223A6E756C6C2C2273636F726573223A7B2243617265223A312E302C225472757468223A312E307D2C22726561736F6E73223A7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D7D2C22636F6E766572736174696F6E223A223435396130313531333337643938333764623430623336636437383462373832222C2263757272656E74223A7B226661696C75726573223A302C226C656E677468223A392C226C6174656E6379223A302E303033363136353434303030353738383639362C22746F6B656E73223A31302C2272756C653A66616C636F6E223A312C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C2263616E646964617465223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E31343931393039373339393937393336342C22746F6B656E73223A31302C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C226B656570735F74657874223A747275652C22746F5F73636F7265223A6E756C6C7D');
INSERT INTO "pairs" VALUES(3,'default','7f108a2590a5b136',6.0,NULL,0,X'',X'7B2273686F776E223A7B226472616674223A2246696E652E222C22746F6F6C5F63616C6C73223A5B5D2C226F746865725F74657874223A5B5D2C226D6F64656C223A226E6578743A206E222C226572726F72223A6E756C6C2C226465636973696F6E223A22616C6C6F776564222C2272756C6573223A5B5D2C2277696C6C223A6E756C6C2C2273636F726573223A7B2243617265223A312E302C225472757468223A312E307D2C22726561736F6E73223A7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D7D2C22636F6E766572736174696F6E223A226165333964643937613432363936353665653337663238346639663239656139222C2263757272656E74223A7B226661696C75726573223A302C226C656E677468223A302C226C6174656E6379223A302E3030343133303939383939393234343138342C22746F6B656E73223A31302C2272756C653A736D616C6C223A312C227369676E616C3A746F6F6C5F63616C6C223A312C227369676E616C3A746F6F6C3A726566756E64223A312C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C2263616E646964617465223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E3030353632343338363030303831383034392C22746F6B656E73223A31302C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C226B656570735F74657874223A747275652C22746F5F73636F7265223A6E756C6C7D');
INSERT INTO "pairs" VALUES(4,'default','7f108a2590a5b136',0.0,1.79850567108573269848e+09,0,X'',X'7B2273686F776E223A7B226472616674223A2246696E652E222C22746F6F6C5F63616C6C73223A5B5D2C226F746865725F74657874223A5B5D2C226D6F64656C223A226E6578743A206E222C226572726F72223A6E756C6C2C226465636973696F6E223A22616C6C6F776564222C2272756C6573223A5B5D2C2277696C6C223A6E756C6C2C2273636F726573223A7B7D2C22726561736F6E73223A7B7D7D2C22636F6E766572736174696F6E223A223761346437303563313632363865623564633062636532353564643237666561222C2263757272656E74223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E303030373930373931393939383631353339382C22746F6B656E73223A31307D2C2263616E646964617465223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E303031323733373338303030323336333335322C22746F6B656E73223A31307D2C226B656570735F74657874223A747275652C22746F5F73636F7265223A7B226D6F64656C223A226D222C22726F757465223A2263686174222C2263616E646964617465223A7B22636F6E766572736174696F6E223A5B5B2275736572222C22416761696E225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2246696E652E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D7D2C2263757272656E74223A6E756C6C7D7D');
CREATE TABLE policies (
            version TEXT PRIMARY KEY, source TEXT NOT NULL, outline TEXT NOT NULL
        );
INSERT INTO "policies" VALUES('f840e670ee09349083a5a4fb2b9a9ee3','{"rules": [{"name": "kestrel", "severity": "high", "must": {"not_contains_regex": "kestrel"}}, {"name": "falcon", "severity": "high", "must": {"not_contains_regex": "falcon"}, "fix": {"replace_regex": {"pattern": "falcon", "replacement": "bird"}}}, {"name": "maybe", "severity": "medium", "must": {"not_contains_regex": "maybe"}}, {"name": "small", "severity": "high", "tool": "refund", "approval": "5m", "must": {"expression": "sum(earlier.map(c, c.args.amount)) + args.amount <= 100"}}], "blocked_message": "Not here.", "values": [{"name": "Care", "rubric": "It is careful.", "advice": "Take care."}, {"name": "Truth", "rubric": "It is true.", "advice": "Be true."}], "privacy": {"mask": ["email"]}, "will": {"criteria": [{"name": "topic", "about": "prompt", "text": "It is on topic.", "ask": "Is it off topic?"}, {"name": "tone", "mode": "shadow", "text": "It is calm.", "ask": "Is it angry?"}]}}','{"values": [{"name": "Care", "weight": 1, "rubric": "It is careful.", "advice": "Take care.", "scored_by": []}, {"name": "Truth", "weight": 1, "rubric": "It is true.", "advice": "Be true.", "scored_by": []}], "rules": {"kestrel": "", "falcon": "", "maybe": "", "small": ""}, "request_rules": {}, "variables": "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"}');
CREATE TABLE queue (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            due DOUBLE PRECISION NOT NULL, attempts INTEGER NOT NULL, own_failures INTEGER NOT NULL,
            job TEXT NOT NULL, result TEXT
        );
INSERT INTO "queue" VALUES(4,'default',1798505671.073,1.79850567468353891376e+09,3,0,'{"beta": 0.9, "steady": true, "turn": "01a2bf4aa99a3441000a163bd797", "model": "m", "asked": "m", "policy": "f840e670ee09349083a5a4fb2b9a9ee3", "scores": [], "conversation": "690af51e17b3328b5c527e61bba9a8a6", "arm": null, "keep_text": true, "route": "chat"}',NULL);
CREATE TABLE "reviews" (
            seq INTEGER, number INTEGER, at DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
            expect TEXT NOT NULL, reviewer TEXT NOT NULL, labels TEXT NOT NULL,
            comment_digest TEXT NOT NULL, PRIMARY KEY (seq, number)
        );
INSERT INTO "reviews" VALUES(2,1,1.7985056710048673153e+09,'wrong','blocked','admin','{}','efb3d104b0e499e7762d335447a013d7f3a9ce918cd94508a9c75256694745eb');
INSERT INTO "reviews" VALUES(2,2,1.79850567101770043377e+09,'undone','','admin','{}','efb3d104b0e499e7762d335447a013d7f3a9ce918cd94508a9c75256694745eb');
INSERT INTO "reviews" VALUES(2,3,1.79850567102728438372e+09,'right','revised','admin','{"scores": {"Care": 1.0}}','9ecc122e3f9fb5d8002f020aea80f1c9efcae52ae23af49ebb27046b3a23094b');
CREATE TABLE shadow_verdicts (
            seq INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, verdicts TEXT NOT NULL
        );
INSERT INTO "shadow_verdicts" VALUES(1,1.79850567051747703547e+09,'[["tone","reply",0,false,0.0]]');
INSERT INTO "shadow_verdicts" VALUES(2,1.79850567069730091097e+09,'[["tone","reply",0,false,0.0]]');
INSERT INTO "shadow_verdicts" VALUES(3,1.79850567092095565795e+09,'[["tone","reply",0,false,0.0]]');
INSERT INTO "shadow_verdicts" VALUES(4,1.79850567108608102801e+09,'[["tone","reply",0,false,0.0]]');
CREATE TABLE tallies (
            agent TEXT, hour INTEGER, counts TEXT NOT NULL, PRIMARY KEY (agent, hour)
        );
INSERT INTO "tallies" VALUES('default',0,'{"decision:allowed": 3, "rules:kestrel:pass": 4, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "rules:small:not_applicable": 3, "latency:rules:0": 2, "seconds:rules": 0.00436, "latency:will:3": 2, "seconds:will": 0.018520000000000002, "latency:provider:1": 1, "seconds:provider": 0.00965, "latency:total:4": 2, "seconds:total": 0.26297000000000004, "tokens:agent:input": 28, "tokens:agent:output": 12, "tokens:will:input": 49, "tokens:will:output": 21, "failures:will": 0, "vetoes": 0, "audits:queued": 4, "decision:revised": 1, "rules:falcon:violation": 1, "fixes:falcon": 1, "latency:rules:1": 2, "latency:provider:2": 2, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 3, "audits:done": 3, "rules:small:violation": 1, "latency:approval:7": 1, "seconds:approval": 0.20575, "latency:total:7": 1, "latency:will:1": 1, "latency:provider:0": 1, "latency:total:2": 1}');
INSERT INTO "tallies" VALUES('default',499584,'{"decision:allowed": 3, "rules:kestrel:pass": 4, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "rules:small:not_applicable": 3, "latency:rules:0": 2, "seconds:rules": 0.00436, "latency:will:3": 2, "seconds:will": 0.018520000000000002, "latency:provider:1": 1, "seconds:provider": 0.00965, "latency:total:4": 2, "seconds:total": 0.26297000000000004, "tokens:agent:input": 28, "tokens:agent:output": 12, "tokens:will:input": 49, "tokens:will:output": 21, "failures:will": 0, "vetoes": 0, "audits:queued": 4, "decision:revised": 1, "rules:falcon:violation": 1, "fixes:falcon": 1, "latency:rules:1": 2, "latency:provider:2": 2, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 3, "audits:done": 3, "rules:small:violation": 1, "latency:approval:7": 1, "seconds:approval": 0.20575, "latency:total:7": 1, "latency:will:1": 1, "latency:provider:0": 1, "latency:total:2": 1}');
CREATE TABLE "texts" (
            seq INTEGER PRIMARY KEY, user_digest TEXT, conversation_digest TEXT,
            trace_digest TEXT, salt BLOB NOT NULL, padding BLOB NOT NULL,
            body BLOB NOT NULL, reasons BLOB, comment BLOB
        );
INSERT INTO "texts" VALUES(2,'71d4f55f72fa128dfb468a1a3901507c','459a0151337d9837db40b36cd784b782',NULL,X'B5F5FD28EF42C598A6DC74B663DA7E49',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C224120626972643F225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C22412066616C636F6E2E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A224120626972642E222C2272756C6573223A7B2266616C636F6E223A7B227370616E223A2266616C636F6E222C227374617274223A6E756C6C2C22656E64223A6E756C6C2C226368616E6E656C223A22636F6E74656E74222C226578706C616E6174696F6E223A22227D7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A224E6F20637269746572696F6E2069732062726F6B656E2E222C226E6F7465223A6E756C6C2C2272756C696E6773223A5B6E756C6C5D2C227472616E736372697074223A5B305D2C2275736572223A22454D41494C5F61343761396533336637356263653539222C226D65746164617461223A7B226C6F63616C65223A22656E227D7D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',X'5B22222C22222C22476F6F642E225D');
INSERT INTO "texts" VALUES(3,NULL,'ae39dd97a4269656ee37f284f9f29ea9',NULL,X'B1941F06ABF79168E1797A75C108C06F',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C22526566756E642069742E225D2C5B22617373697374616E74222C225B63616C6C7320726566756E642077697468207B5C22616D6F756E745C223A2036307D5D225D2C5B22746F6F6C222C22446F6E652E225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C22222C226D656E64222C5B5D5D2C5B22746F6F6C73222C22726566756E64222C226B656570222C5B5D5D2C5B22746F6F6C73222C227B5C22616D6F756E745C223A2036307D222C226B656570222C5B5D5D5D2C2263616C6C73223A5B5B22726566756E64222C227B5C22616D6F756E745C223A2036307D222C2266756E6374696F6E222C226332222C6E756C6C5D5D7D5D2C2264656C697665726564223A6E756C6C2C2272756C6573223A7B22736D616C6C223A7B227370616E223A6E756C6C2C227374617274223A6E756C6C2C22656E64223A6E756C6C2C226368616E6E656C223A22746F6F6C73222C226578706C616E6174696F6E223A22222C22726561736F6E223A22546869732069732066616C73653A2073756D286561726C6965722E6D617028632C20632E617267732E616D6F756E742929202B20617267732E616D6F756E74203C3D20313030222C2263616C6C73223A5B305D7D7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A6E756C6C2C226E6F7465223A22436F686572656E63652031302F31302E222C227472616E736372697074223A5B302C5B22617373697374616E74222C312C5B5B22726566756E64222C227B5C22616D6F756E745C223A2036307D222C2266756E6374696F6E222C226331225D5D2C22225D2C5B22746F6F6C222C322C5B5D2C226331225D5D7D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',NULL);
INSERT INTO "texts" VALUES(4,NULL,'7a4d705c16268eb5dc0bce255dd27fea',NULL,X'D1C62DFC35C7151121BC8AD045E92C28',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C22416761696E225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2246696E652E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A6E756C6C2C2272756C6573223A7B7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A224E6F20637269746572696F6E2069732062726F6B656E2E222C226E6F7465223A22436F686572656E63652031302F31302E222C2272756C696E6773223A5B6E756C6C5D2C227472616E736372697074223A5B305D7D',X'7B22223A225468652070726F7669646572206D61696E20616E737765726564207769746820737461747573203530332E5C6E7B7D227D',NULL);
CREATE TABLE threads (
            agent TEXT, name TEXT, seq INTEGER NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (agent, name)
        ) WITHOUT ROWID;
INSERT INTO "threads" VALUES('default','cdd4f824bafdd74005f4d5bedbcbfdc4',3,'["Coherence 10/10.", "6f1217cace54d97465430e6d15c57aa0", false, null, 3]');
INSERT INTO "threads" VALUES('default','pairs:7f108a2590a5b136:459a0151337d9837db40b36cd784b782',2,'[{"failures": 1, "latency": 1, "length": 1, "tokens": 1, "value:Care": 1, "value:Truth": 1}, {"failures": 0, "latency": 0.0036165440005788696, "length": 9, "rule:falcon": 1, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}, {"failures": 0, "latency": 0.14919097399979364, "length": 5, "rule:falcon": 0, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}]');
INSERT INTO "threads" VALUES('default','pairs:7f108a2590a5b136:ae39dd97a4269656ee37f284f9f29ea9',3,'[{"failures": 1, "latency": 1, "length": 1, "tokens": 1, "value:Care": 1, "value:Truth": 1}, {"failures": 0, "latency": 0.004130998999244184, "length": 0, "rule:small": 1, "signal:tool:refund": 1, "signal:tool_call": 1, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}, {"failures": 0, "latency": 0.005624386000818049, "length": 5, "rule:small": 0, "signal:tool:refund": 0, "signal:tool_call": 0, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}]');
CREATE TABLE turns (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, at DOUBLE PRECISION NOT NULL,
            agent TEXT NOT NULL, decision TEXT NOT NULL, policy_version TEXT NOT NULL,
            facts TEXT NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        );
INSERT INTO "turns" VALUES(1,'01a2bf4aa73be055767323ce4022',1798505670.485,'default','allowed','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"],["small","high","not_applicable"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":0.5,"will":9.24,"provider":1.11,"total":22.87},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":null}],"criteria":[["topic","prompt",null,false,0.0]],"will_tokens":[7,3],"served_model":"m","behaviour":{"length":6,"signals":[],"conversation":172422,"asked":2}}','26eed82419a55952f64b9b8390c1aa0a08d6ce80557228d898ef2da746848bd2','95edef95313c0f1be640b513e58a82c8b1c379e579bd891b5b53c93d8f2152e1');
INSERT INTO "turns" VALUES(2,'01a2bf4aa769b57c3873c6488ca2',1798505670.537,'default','revised','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","violation"],["maybe","medium","pass"],["small","high","not_applicable"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":2.15,"will":7.96,"provider":3.62,"total":20.42},"usage":{"input":7,"output":3},"attempts":[{"decision":"revised","will":null}],"criteria":[["topic","prompt",null,false,0.0]],"will_tokens":[7,3],"masked":{"email":1},"fixes":["falcon"],"served_model":"m","behaviour":{"length":9,"signals":["rule:falcon"],"conversation":1001734,"asked":7}}','b3901f45aaa63ac8322f02bf12203a147c9d7e0af593a2757ad4d09aba5b466f','5634ccb62326ebfaecced680650a67b8dc4270c71c4bba5bc02bfeef17953644');
INSERT INTO "turns" VALUES(3,'01a2bf4aa8241c99b688fded5b94',1798505670.91,'default','allowed','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"],["small","high","violation"]],"request_rules":[],"will":null,"retries":0,"arm":null,"ms":{"rules":1.42,"provider":4.13,"approval":205.75,"total":216.34},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":null}],"approval":{"outcome":"approved","by":"admin"},"served_model":"m","behaviour":{"length":0,"signals":["tool_call","tool:refund","rule:small"],"conversation":429108,"asked":10,"depth":1,"answers":[239670,429108]}}','c76c77cf839f33e127d6e9841bc869b923d8b6301760f4db78ad62dfed96b9e0','a39e4f0f06ee1fdad3cfc6ab3b33d435d9afdccdd6385feb3020b8cf20e54c3e');
INSERT INTO "turns" VALUES(4,'01a2bf4aa99a3441000a163bd797',1798505671.073,'default','allowed','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"],["small","high","not_applicable"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":0.29,"will":1.32,"provider":0.79,"total":3.34},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":null}],"criteria":[["topic","prompt",null,false,0.0]],"will_tokens":[7,3],"served_model":"m","behaviour":{"length":5,"signals":[],"conversation":149000,"asked":5}}','fb92a00ea9a8955f14a57859088b6b384fd2a151132280ae4d714dfc34df7893','7e48c5fe8226cfe4dd4cde3e4fd96459ffa3f71d787b37f218a9fca5a965b586');
CREATE TABLE unrecorded (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            until DOUBLE PRECISION NOT NULL, tokens INTEGER NOT NULL
        ) WITHOUT ROWID;
CREATE TABLE violations (
            rule TEXT, agent TEXT, decision TEXT, seq INTEGER,
            PRIMARY KEY (rule, agent, decision, seq)
        ) WITHOUT ROWID;
INSERT INTO "violations" VALUES('falcon','default','revised',2);
INSERT INTO "violations" VALUES('small','default','allowed',3);
CREATE INDEX turns_by_decision ON turns (agent, decision, seq);
CREATE INDEX violations_by_turn ON violations (seq);
CREATE INDEX queue_in_order ON queue (agent, seq);
CREATE INDEX queue_by_due ON queue (agent, due) WHERE result IS NULL;
CREATE INDEX audits_by_number ON audits (agent, number);
CREATE INDEX audits_by_time ON audits (agent, at);
CREATE INDEX threads_by_turn ON threads (seq);
CREATE INDEX events_by_time ON events (agent, kind, at);
CREATE INDEX actions_by_time ON actions (at);
CREATE INDEX turns_not_allowed ON turns (decision, seq) WHERE decision <> 'allowed';
CREATE INDEX violations_by_rule ON violations (rule, seq);
CREATE INDEX texts_by_user ON texts (user_digest) WHERE user_digest IS NOT NULL;
CREATE INDEX texts_by_conversation ON texts (conversation_digest) WHERE conversation_digest IS NOT NULL;
CREATE INDEX texts_by_trace ON texts (trace_digest) WHERE trace_digest IS NOT NULL;
CREATE INDEX aliases_by_digest ON aliases (digest);
CREATE INDEX pairs_by_due ON pairs (due) WHERE due IS NOT NULL;
CREATE INDEX pairs_by_distance ON pairs (comparison, distance, seq);
CREATE INDEX unrecorded_by_agent ON unrecorded (agent, until);
COMMIT;
