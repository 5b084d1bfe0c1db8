"""Thirty exercises of the usual syllabus, typed as a teacher and a student would type them."""

from typing import NamedTuple

import numpy as np
import pytest

import symgrad as sg


class Exercise(NamedTuple):
    """`key` is the last side of the page. `slip` is what the `wrong` answer is told, if anything."""

    equations: str
    shapes: str
    wrt: str
    key: str
    right: str
    wrong: str
    slip: str | None
    kind: str = "gradient"


SYLLABUS = {
    "ridge": Exercise(
        "J = norm(X @ w - y)**2 / (2*n) + lam/2 * norm(w)**2",
        "X=n,d w=d y=n",
        "w",
        key="Xᵀ(Xw − y)/n + λw",
        right="(1/n) Xᵀ(Xw − y) + λw",
        wrong="(1/n) Xᵀ(Xw − y) + 2λw",
        slip="constant factor",
    ),
    "locally weighted regression": Exercise(
        "r = X @ theta - y; J = 0.5 * r.T @ diag(w) @ r",
        "X=m,n theta=n y=m w=m",
        "theta",
        key="Xᵀ(r ⊙ w)",
        right=r"X^\top \mathrm{diag}(w) (X\theta - y)",
        wrong=r"X^\top (X\theta - y)",
        slip="missing factor",
    ),
    "logistic with signed labels": Exercise(
        "L = mean(log(1 + exp(-y * (X @ w + b))))",
        "X=N,D w=D y=N",
        "w",
        key="−Xᵀ(y ⊙ sigmoid(−y ⊙ (Xw + b)))/N",
        right="-X.T @ (y / (1 + np.exp(y * (X @ w + b)))) / N",
        wrong="-X.T @ (y / (1 + np.exp(-y * (X @ w + b)))) / N",
        slip=None,
    ),
    "soft-margin SVM": Exercise(
        "L = 0.5 * w @ w + C * sum(maximum(0, 1 - y * (X @ w + b)))",
        "X=N,D w=D y=N",
        "w",
        key="w − CXᵀ(y ⊙ step(1 − y ⊙ (Xw + b)))",
        right="w - C * X.T @ (y * (y * (X @ w + b) < 1))",
        wrong="w - C * X.T @ y",
        slip="missing factor",
    ),
    "Poisson regression's Hessian": Exercise(
        "mu = exp(X @ beta); l = sum(y * log(mu) - mu)",
        "X=n,p beta=p y=n",
        "beta",
        key="−Xᵀ diag(μ) X",
        right="−Xᵀ diag(μ) X",
        wrong="Xᵀ diag(μ) X",
        slip="sign",
        kind="hessian",
    ),
    "matrix factorisation": Exercise(
        "E = M * (R - U @ V.T); L = sum(E**2) / 2 + lam * (sum(U**2) + sum(V**2)) / 2",
        "M=m,n R=m,n U=m,k V=n,k",
        "V",
        key="λV − (E ⊙ M)ᵀU",
        right="-(M ⊙ E)^T U + λV",
        wrong="-(M ⊙ E) U + λV",
        slip="transpose",
    ),
    "soft k-means": Exercise(
        "J = sum(r[n,k] * sum((x[n] - mu[k])**2), n, k)",
        "r=N,K x=N,D mu=K,D",
        "mu[k]",
        key="2 Σ_n r_nk·(μ_kd − x_nd)",
        right=r"-2 \sum_{n=1}^N r_{nk} (x_n - \mu_k)",
        wrong=r"2 \sum_{n=1}^N r_{nk} (x_n - \mu_k)",
        slip="sign",
    ),
    "two-layer net on a batch": Exercise(
        "Z1 = W1 @ X + b1; A1 = relu(Z1); Z2 = W2 @ A1 + b2; A2 = sigmoid(Z2); J = -sum(Y*log(A2) + "
        "(1-Y)*log(1-A2)) / m",
        "X=n,m W1=h,n b1=h,1 W2=1,h b2=1,1 Y=1,m",
        "b1",
        key="((W⁽²⁾ᵀ(A⁽²⁾ − Y)) ⊙ step(Z⁽¹⁾))𝟏/m",
        right="dZ2 = (A2 - Y) / m; dZ1 = np.dot(W2.T, dZ2) * (Z1 > 0); db1 = np.sum(dZ1, axis=1, keepdims=True)",
        wrong="dZ2 = (A2 - Y) / m; dZ1 = np.dot(W2.T, dZ2); db1 = np.sum(dZ1, axis=1, keepdims=True)",
        slip="missing factor",
    ),
    "residual block": Exercise(
        "z = W1 @ x; y = x + W2 @ relu(z)",
        "x=D W1=H,D W2=D,H",
        "x",
        key="W⁽¹⁾ᵀ((W⁽²⁾ᵀȳ) ⊙ step(z)) + ȳ",
        right="dy + W1^T ((W2^T dy) ⊙ 1[z > 0])",
        wrong="W1^T ((W2^T dy) ⊙ 1[z > 0])",
        slip="missing term",
    ),
    "RMS normalisation": Exercise(
        "r = sqrt(mean(x**2) + eps); y = gamma * x / r",
        "x=D gamma=D",
        "x",
        key="(ȳ ⊙ γ − x·mean(ȳ ⊙ γ ⊙ x)/r²)/r",
        right="gamma * dy / r - x * np.mean(gamma * dy * x) / r**3",
        wrong="gamma * dy / r",
        slip="missing term",
    ),
    "strided multi-channel convolution": Exercise(
        "Y[f,i,j] = sum(W[f,c,a,b] * X[c, 2*i+a, 2*j+b], c, a, b) + bias[f]",
        "X=C,H,H W=F,C,K,K bias=F",
        "W[f,c,a,b]",
        key="Σ_{i,j} Ȳ_fij·X_{c,2i+a,2j+b}",
        right="Σ_{i,j} dY[f,i,j] X[c,2i+a,2j+b]",
        wrong="Σ_{i,j} dY[f,i,j] X[c,i+a,j+b]",
        slip=None,
    ),
    "style loss": Exercise(
        "G = F @ F.T; L = sum((G - A)**2) / (4 * N**2 * M**2)",
        "F=N,M A=N,N:symmetric",
        "F",
        key="(G − A)F/(M²N²)",
        right=r"\frac{1}{N^2 M^2} (G - A) F",
        wrong=r"\frac{1}{2 N^2 M^2} (G - A) F",
        slip="constant factor",
    ),
    "focal loss": Exercise(
        "p = sigmoid(z); L = -(1 - p)**gamma * log(p)",
        "",
        "z",
        key="(1 − p)^γ(p + γp log(p) − 1)",
        right="(1-p)^γ (γ p log(p) + p - 1)",
        wrong="-(1-p)^γ (1 - p)",
        slip="missing term",
    ),
    "Dice loss": Exercise(
        "I = sum(p * g); S = sum(p) + sum(g); L = 1 - 2 * I / S",
        "p=N g=N",
        "p[i]",
        key="2(I/S² − g/S)",
        right="-2 (g_i S - I) / S^2",
        wrong="-2 g_i / S",
        slip="missing term",
    ),
    "tied autoencoder": Exercise(
        "h = sigmoid(W @ x + b); xhat = W.T @ h + c; L = 0.5 * norm(xhat - x)**2",
        "W=K,D x=D b=K c=D",
        "W",
        key="h(x̂ − x)ᵀ + (h ⊙ (1 − h) ⊙ (W(x̂ − x)))xᵀ",
        right="h (x̂ − x)ᵀ + (W(x̂ − x) ⊙ h ⊙ (1 − h)) xᵀ",
        wrong="(W(x̂ − x) ⊙ h ⊙ (1 − h)) xᵀ",
        slip="missing term",
    ),
    "negative sampling": Exercise(
        "J = -log(sigmoid(u_o @ v_c)) - sum(log(sigmoid(-U @ v_c)))",
        "u_o=d v_c=d U=K,d",
        "v_c",
        key="Uᵀ sigmoid(Uv_c) − sigmoid(−u_oᵀ v_c) u_o",
        right=r"(\sigma(u_o^\top v_c) - 1) u_o + \sum_{k=1}^K (1 - \sigma(-U_k^\top v_c)) U_k",
        wrong=r"(\sigma(u_o^\top v_c) - 1) u_o + \sum_{k=1}^K \sigma(-U_k^\top v_c) U_k",
        slip=None,
    ),
    "attention": Exercise(
        "S = Q @ K.T / sqrt(d); P = softmax(S, axis=-1); O = P @ V",
        "Q=n,d K=m,d V=m,e",
        "K",
        key="(P ⊙ (ŌVᵀ − (P ⊙ (ŌVᵀ))𝟏𝟏ᵀ))ᵀQ/√d",
        right="dP = dO @ V.T\ndS = P * (dP - (dP * P).sum(axis=-1, keepdims=True))\ndK = dS.T @ Q / np.sqrt(d)",
        wrong="dP = dO @ V.T\ndS = P * (1 - P) * dP\ndK = dS.T @ Q / np.sqrt(d)",
        slip=None,
    ),
    "GRU step": Exercise(
        "z = sigmoid(Wz @ x + Uz @ h_prev); r = sigmoid(Wr @ x + Ur @ h_prev); h_tilde = tanh(W @ x "
        "+ U @ (r * h_prev)); h = (1 - z) * h_prev + z * h_tilde",
        "x=D h_prev=H Wz=H,D Wr=H,D W=H,D Uz=H,H Ur=H,H U=H,H",
        "Ur",
        key="(h_prev ⊙ r ⊙ (1 − r) ⊙ (Uᵀ(h̄ ⊙ z ⊙ (1 − h̃²))))h_prevᵀ",
        right="np.outer((U.T @ (dh * z * (1 - h_tilde**2))) * h_prev * r * (1 - r), h_prev)",
        wrong="np.outer((U.T @ (dh * z * (1 - h_tilde**2))) * r * (1 - r), h_prev)",
        slip="missing factor",
    ),
    "character RNN": Exercise(
        "h = h0\nL = 0\nfor t in range(T):\n    a = Wxh @ x[t] + Whh @ h + bh\n    h = tanh(a)\n    p = "
        "softmax(Why @ h)\n    L += -log(p[y[t]])",
        "x=T,D y=T h0=H Wxh=H,D Whh=H,H Why=V,H bh=H",
        "Whh",
        key="Σ_t ā_t h_{t−1}ᵀ",
        right=r"\sum_t ((1 - h_t^2) \odot \bar{h}_t) h_{t-1}^\top",
        wrong=r"\sum_t ((1 - h_t^2) \odot \bar{h}_t) h_t^\top",
        slip="off by one",
    ),
    "distillation": Exercise(
        "q = softmax(z / T); L = sum(p * log(p / q))",
        "z=K p=K:probabilities",
        "z[i]",
        key="(q − p)/T",
        right="(q_i - p_i) / T",
        wrong="q_i - p_i",
        slip="missing factor",
    ),
    "cosine similarity": Exercise(
        "s = dot(a, b) / (norm(a) * norm(b))",
        "a=D b=D",
        "a",
        key="(b/‖a‖ − (aᵀ b)a/‖a‖³)/‖b‖",
        right="b / (||a|| ||b||) - s a / ||a||^2",
        wrong="b / (||a|| ||b||)",
        slip="missing term",
    ),
    "GloVe": Exercise(
        "J = sum(F[i,j] * (w[i] @ u[j] + b[i] + c[j] - log(X[i,j]))**2, i, j)",
        "F=V,V X=V,V w=V,d u=V,d b=V c=V",
        "w[i]",
        key="2 Σ_j F_ij·u_jm·(Σ_n u_jn·w_in + b_i + c_j − log(X_ij))",
        right="2 Σ_j F_ij (w_i^T u_j + b_i + c_j − log X_ij) u_j",
        wrong="2 Σ_j F_ij (w_i^T u_j + b_i + c_j − log X_ij) w_i",
        slip=None,
    ),
    "Rayleigh quotient": Exercise(
        "R = (x.T @ A @ x) / (x.T @ x)",
        "A=n,n:symmetric x=n",
        "x",
        key="2(Ax − Rx)/‖x‖²",
        right="2(Ax − Rx)/(xᵀx)",
        wrong="2Ax/(xᵀx)",
        slip="missing term",
    ),
    "trace with an inverse": Exercise(
        "f = tr(A @ inv(X) @ B)",
        "A=m,n X=n,n B=n,m",
        "X",
        key="−X⁻ᵀAᵀBᵀX⁻ᵀ",
        right="-(X^{-1} B A X^{-1})^T",
        wrong="-X^{-1} B A X^{-1}",
        slip="transpose",
    ),
    "log-determinant of a Gram matrix": Exercise(
        "f = log(det(X.T @ X))",
        "X=m,n",
        "X",
        key="2X(XᵀX)⁻¹",
        right="2 X (X^T X)^-1",
        wrong="X (X^T X)^-1",
        slip="constant factor",
    ),
    "Jacobian of a unit vector": Exercise(
        "u = x / norm(x)",
        "x=n",
        "x",
        key="(I − uuᵀ)/‖x‖",
        right="(I − uuᵀ)/‖x‖",
        wrong="I/‖x‖",
        slip="missing term",
        kind="jacobian",
    ),
    "Gaussian covariance": Exercise(
        "l = -N/2 * logdet(Sigma) - 0.5 * sum((x[n] - mu) @ inv(Sigma) @ (x[n] - mu), n)",
        "x=N,D mu=D Sigma=D,D:symmetric",
        "Sigma",
        key="½(Σ⁻¹(x − 𝟏μᵀ)ᵀ(x − 𝟏μᵀ)Σ⁻¹ − NΣ⁻¹)",
        right=r"-\frac{N}{2}\Sigma^{-1} + \frac{1}{2}\Sigma^{-1}\left(\sum_n (x_n-\mu)(x_n-\mu)^T\right)\Sigma^{-1}",
        wrong=r"-\frac{N}{2}\Sigma^{-1} + \frac{1}{2}\sum_n (x_n-\mu)(x_n-\mu)^T",
        slip=None,
    ),
    "VAE reparameterisation": Exercise(
        "z = mu + exp(0.5 * logvar) * eps; KL = -0.5 * sum(1 + logvar - mu**2 - exp(logvar)); L = "
        "0.5 * sum((x - W @ z)**2) + KL",
        "mu=K logvar=K eps=K x=D W=D,K",
        "logvar",
        key="½(exp(logvar) − ε ⊙ (Wᵀ(x − Wz)) ⊙ exp(½ logvar) − 1)",
        right="0.5 * dz * eps * np.exp(0.5 * logvar) + 0.5 * (np.exp(logvar) - 1)",
        wrong="dz * eps * np.exp(0.5 * logvar) + 0.5 * (np.exp(logvar) - 1)",
        slip="constant factor",
    ),
    "mixture of Gaussians": Exercise(
        "p[n,k] = pi[k] * exp(-(x[n] - mu[k])**2 / (2 * sigma[k]**2)) / sigma[k]; gamma[n,k] = "
        "p[n,k] / sum(p[n,j], j); l = sum(log(sum(p, axis=1)))",
        "x=N pi=K:probabilities mu=K sigma=K",
        "mu[k]",
        key="(1/σ_k²) Σ_n γ_nk·(x_n − μ_k)",
        right="Σ_n γ_nk (x_n − μ_k)/σ_k²",
        wrong="Σ_n (x_n − μ_k)/σ_k²",
        slip=None,
    ),
    "RBM free energy": Exercise(
        "F = -b @ v - sum(log(1 + exp(c + W @ v)))",
        "v=D b=D c=H W=H,D",
        "W[i,j]",
        key="−sigmoid(Wv + c) vᵀ",
        right="-σ(c_i + Σ_k W_ik v_k) v_j",
        wrong="-σ(c_i + W_ij v_j) v_j",
        slip="undeclared property",
    ),
}
EVERYDAY = ("focal loss", "cosine similarity", "trace with an inverse")


@pytest.mark.parametrize(
    "title", [pytest.param(title, marks=[] if title in EVERYDAY else pytest.mark.slow) for title in SYLLABUS]
)
def test_it_can_be_set_worked_and_marked(title):
    own = SYLLABUS[title]
    name, shapes = own.wrt.partition("[")[0], dict(each.split("=") for each in own.shapes.split())
    graph = sg.Graph(own.equations, shapes, [name])
    derivation = sg.derive(graph, kind=own.kind)
    last = [line for line in str(derivation).splitlines() if line.startswith("  ")][-1]
    assert f"= {own.key}  " in last
    assert sg.check(graph, name, last.strip().removeprefix("="), kind=own.kind)
    assert sg.check(graph, own.wrt, own.right, kind=own.kind)

    verdict = sg.check(graph, own.wrt, own.wrong, kind=own.kind)
    assert not verdict and verdict.slip == own.slip
    if verdict.mended and not {";", "\n"} & set(own.wrong):
        assert sg.check(graph, own.wrt, verdict.mended, kind=own.kind)

    assert "nan" not in derivation.text(at="random", seed=1)
    if own.kind == "gradient":
        assert 1e-3 < np.abs(derivation.values(at="random", seed=1)[f"{name}_bar"]).max() < 1e3
