"""The words that give a value away, in each language but English. A language is one row.

Words are lower case, and `|` parts them. Each stands for any word that begins with it, unless it
is five ASCII letters or fewer.
"""

from typing import NamedTuple

from policies.text.folding import fold


class Words(NamedTuple):
    password: str
    key: str  # also a token or a secret
    copula: str  # "is", where it is a word of its own in Latin letters
    phone: str  # before the number
    phone_after: str
    card: str
    other_number: str  # an order's, an invoice's or an amount


LANGUAGES = {
    "Arabic": Words(
        password="كلمة المرور|كلمة السر|كلمة مرور|كلمة سر|الرقم السري|باسورد",
        key="مفتاح|رمز الوصول",
        copula="",
        phone="هاتف|جوال|موبايل|تليفون|تلفون|محمول|اتصل|الاتصال|رقمي|واتس",
        phone_after="",
        card="بطاق",
        other_number="طلب|فاتورة|مبلغ",
    ),
    "Bengali": Words(
        password="পাসওয়ার্ড",
        key="টোকেন",
        copula="",
        phone="ফোন|মোবাইল|কল কর|আমার নম্বর|আমার নাম্বার|যোগাযোগ",
        phone_after="ফোন|কল কর|কল দি|যোগাযোগ",
        card="কার্ড",
        other_number="অর্ডার|চালান",
    ),
    "Chinese": Words(
        password="密码|密碼|口令",
        key="密钥|密鑰|秘钥|金鑰|令牌",
        copula="",
        phone="电话|電話|手机|手機|致电|致電|拨打|撥打|请打|联系|聯繫|聯絡|传真|傳真|我的号码|我的號碼",
        phone_after="电话|電話|手机|手機|联系|聯絡",
        card="卡号|卡號|信用卡|银行卡|銀行卡|借记卡",
        other_number="订单|訂單|单号|單號|发票|發票|金额|金額",
    ),
    "French": Words(
        password="mot de passe|mdp",
        key="clé|jeton",
        copula="est|c'est",
        phone="téléphon|tél.|tél:|tél |mon portable|de portable|appel|appele|appelle|rappel|"
        "joindre|joignable|mon numéro",
        phone_after="",
        card="carte",
        other_number="commande|facture|montant|référence",
    ),
    "German": Words(
        password="passwort|kennwort",
        key="schlüssel",
        copula="ist|lautet",
        phone="telefon|handy|handyn|mobiln|mobilfunk|festnetz|ruf|rufe|rufen|rufnummer|anruf|"
        "anrufen|an unter|erreich|durchwahl|meine nummer",
        phone_after="anrufen|erreich",
        card="karte|karten|kreditkarte",
        other_number="bestell|rechnung|auftrag|sendung|betrag|kundennummer",
    ),
    "Hindi": Words(
        password="पासवर्ड",
        key="टोकन|कुंजी",
        copula="",
        phone="फ़ोन|फोन|मोबाइल|कॉल|संपर्क|मेरा नंबर|मेरा नम्बर|दूरभाष",
        phone_after="फ़ोन|फोन|कॉल|संपर्क",
        card="कार्ड",
        other_number="ऑर्डर|आर्डर|चालान|राशि",
    ),
    "Indonesian": Words(
        password="kata sandi|sandi",
        key="kunci",
        copula="adalah|saya|yaitu",
        phone="telepon|telp|ponsel|hubungi|nomor hp|no hp|no. hp|nomor wa|nomor saya",
        phone_after="",
        card="kartu",
        other_number="pesanan|faktur|jumlah",
    ),
    "Italian": Words(
        password="parola d'ordine",
        key="chiave",
        copula="è",
        phone="telefon|cellulare|chiama|mio numero",
        phone_after="",
        card="carta",
        other_number="ordine|fattura|importo",
    ),
    "Japanese": Words(
        password="パスワード|暗証番号",
        key="トークン|apiキー|シークレット",
        copula="",
        phone="電話|携帯|連絡先|ファックス|私の番号",
        phone_after="電話|連絡",
        card="カード",
        other_number="注文|請求書|伝票|金額",
    ),
    "Korean": Words(
        password="비밀번호|비번|패스워드|암호",
        key="토큰|api 키",
        copula="",
        phone="전화|휴대폰|핸드폰|연락처|제 번호|내 번호",
        phone_after="전화|연락",
        card="카드",
        other_number="주문|송장|금액",
    ),
    "Portuguese": Words(
        password="senha|palavra-passe",
        key="chave",
        copula="é",
        phone="telefon|telemóvel|celular|ligue|ligar|liga para|me liga|contato|meu número",
        phone_after="",
        card="cartão|cartao",
        other_number="pedido|encomenda|fatura",
    ),
    "Russian": Words(
        password="парол",
        key="токен|ключ",
        copula="",
        phone="телефон|тел.|тел:|мобильн|сотов|звони|мой номер",
        phone_after="",
        card="карт",
        other_number="заказ|счёт|счет|сумм",
    ),
    "Spanish": Words(
        password="contraseña|contrasena",
        key="clave",
        copula="es",
        phone="teléfon|telefon|móvil|movil|celular|llám|llama al|llamar|llamame|"
        "llame|llamen|mi número|mi numero",
        phone_after="",
        card="tarjeta",
        other_number="pedido|factura|importe|referencia",
    ),
    "Turkish": Words(
        password="şifre|parola",
        key="anahtar",
        copula="",
        phone="telefon|numaram|cep no",
        phone_after="numaradan|numarasından|numaralı telefon|arayın|arayabilir",
        card="kart|kartı",
        other_number="sipariş|fatura|tutar",
    ),
    "Urdu": Words(
        password="پاس ورڈ|پاسورڈ",
        key="ٹوکن",
        copula="",
        phone="فون|موبائل|رابطہ|میرا نمبر",
        phone_after="کال|فون|رابطہ",
        card="کارڈ",
        other_number="آرڈر|رسید",
    ),
}


def words_for(field: str) -> list[str]:
    """In every language, spelt as a folded text spells them."""
    listed = "|".join(getattr(words, field) for words in LANGUAGES.values())
    return [word for word in dict.fromkeys(fold(listed).split("|")) if word]


def is_latin(word: str) -> bool:
    return max(word) < "\u0250"


def lowered(text: str) -> str:
    """With every offset kept. The Turkish capital is the one letter that would grow."""
    return text.replace("İ", "I").lower()
